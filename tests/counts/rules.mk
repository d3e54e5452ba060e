# Programs whose counts on the built-in device are known.

COUNTS_PROGRAMS := $(patsubst %.cu,$(BUILD)/%,$(wildcard tests/counts/*.cu))

$(COUNTS_PROGRAMS): private \
	NVCC_FLAGS = -O3 -lineinfo '-gencode=arch=compute_80,code=[sm_90,compute_80]' -Xcompiler -Wall

$(BUILD)/tests/counts/%: tests/counts/%.cu | $(NVCC)
	$(nvcc_program)

test-programs: $(COUNTS_PROGRAMS) $(BUILD)/gpu/kernels $(addprefix $(BUILD)/tests/device/,nested control_debug)

# These tests also link acu's own code, which needs the shared archives after it.
define counts_test_rule
$(addprefix $(BUILD)/tests/$(1)/,$(3)): $(BUILD)/obj/$(2)/acu.a
$(addprefix $(BUILD)/tests/$(1)/,$(3)): private LDLIBS += $(addprefix $(BUILD)/obj/$(2)/,front-end.a binary.a)
endef
$(eval $(call counts_test_rule,unit,plain,acu_occupancy acu_ranges))
$(eval $(call counts_test_rule,asan,asan,acu_occupancy acu_ranges))
$(eval $(call counts_test_rule,fuzz,asan,acu_gpu_journal acu_journal acu_ranges))

# The stand-in driver and CUPTI again, with counters. One library is both CUPTI and its checkpoints.
COUNTING := $(BUILD)/tests/counts/standin

$(call objects,plain,$(wildcard tests/counts/standin/*.c)): OBJECT_FLAGS += -fPIC

$(COUNTING)/libcuda.so.1: $(call objects,plain,$(STANDIN_CUDA_SOURCES) tests/counts/standin/driver.c)
	$(link_library) -ldl -Wl,--wrap=tell_activity,--wrap=context_ensure

$(COUNTING)/libcupti.so.13: $(call objects,plain,$(STANDIN_CUPTI_SOURCES) tests/counts/standin/profiler.c) \
		$(COUNTING)/libcuda.so.1
	$(link_library) -ldl $(call runpath,/.)
	@ln -sf $(@F) $(@D)/libcheckpoint.so

$(COUNTING)/job: $(call objects,plain,tests/counts/standin/job.c) $(COUNTING)/libcuda.so.1
	$(call link,plain)

test-programs: $(COUNTING)/job $(COUNTING)/libcupti.so.13
