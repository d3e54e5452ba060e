# Tests and benchmarks for a machine with a GPU. `make gpu-kit` builds all they need, so that it
# can be carried to a machine with no compiler and no -dev packages.

.PHONY: gpu-kit gpu-programs test-gpu bench

INJECTION_SOURCES := $(wildcard tests/gpu/*.c bench/probe*.c)
GPU_PROGRAMS := $(patsubst %.cu,$(BUILD)/gpu/%,$(notdir $(wildcard tests/gpu/*.cu bench/*.cu)))
INJECTIONS := $(patsubst %.c,$(BUILD)/gpu/lib%.so,$(notdir $(INJECTION_SOURCES)))
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(INJECTION_SOURCES),$(wildcard bench/*.c)))

$(call objects,plain,$(INJECTION_SOURCES)): OBJECT_FLAGS += -fPIC

define gpu_rules
$(BUILD)/gpu/%: $(1)/%.cu | $(NVCC)
	$$(nvcc_program)
$(BUILD)/gpu/lib%.so: $(BUILD)/obj/plain/$(1)/%.o $(HGPTI)
	$$(link_library) -ldl $$(call runpath,/../dist/lib /../lib)
endef
$(foreach folder,tests/gpu bench,$(eval $(call gpu_rules,$(folder))))

$(BUILD)/bench/%: $(BUILD)/obj/plain/bench/%.o $(PROGRAM_LIBRARIES)
	$(call link,plain) -ldl -lm $(call runpath,/../lib /../dist/lib)

gpu-programs: $(UNPACKED) test-programs $(DEVICE_TESTS) $(GPU_PROGRAMS) $(INJECTIONS) $(BENCH_PROGRAMS)

gpu-kit: setup
	@$(MAKE) tarball gpu-programs

test-gpu: setup
	@$(MAKE) gpu-programs
	BUILD='$(abspath $(BUILD))' python3 tests/gpu/run.py

bench:
	@scripts/install-packages.sh build ui test bench
	@$(MAKE) gpu-programs
	BUILD='$(abspath $(BUILD))' python3 bench/run.py $(BENCH)
