# Tests that need no GPU. TESTS=WORD runs only those with WORD in their path.

.PHONY: test run-tests test-programs fuzz run-fuzzers

FUZZ_SECONDS ?= 60

UNIT_NAMES := $(basename $(notdir $(wildcard tests/unit/*.c)))
UNIT_TESTS := $(UNIT_NAMES:%=$(BUILD)/tests/unit/%) $(UNIT_NAMES:%=$(BUILD)/tests/asan/%) \
	$(patsubst %,$(BUILD)/tests/tsan/%,$(filter spool%,$(UNIT_NAMES)))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
CLI_TESTS := $(wildcard tests/cli/*.bats)
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

# Archives, so that a test pulls in only the code it uses.
code_under_test = $(addprefix $(BUILD)/obj/$(1)/,support.a asys.a objdump.a memcheck.a \
	front-end.a device.a binary.a hgpti.a)

define support_rule
$(BUILD)/obj/$(1)/support.a: $(call objects,$(1),$(wildcard tests/support/*.c))
	$$(archive)
endef
$(foreach flavour,$(FLAVOURS),$(eval $(call support_rule,$(flavour))))

link_test = $(call link,$(1)) $(BINARY_LIBS) $(FRONT_END_LIBS) -lcmocka -ldl

$(BUILD)/tests/unit/%: $(BUILD)/obj/plain/tests/unit/%.o $(call code_under_test,plain)
	$(call link_test,plain)

$(BUILD)/tests/asan/%: $(BUILD)/obj/asan/tests/unit/%.o $(call code_under_test,asan)
	$(call link_test,asan)

# Only the code that passes records between threads.
$(BUILD)/obj/tsan/spools.a: $(call objects,tsan,$(wildcard common/*.c collect/*.c hgpti/*.c))
	$(archive)

$(BUILD)/tests/tsan/%: $(BUILD)/obj/tsan/tests/unit/%.o $(BUILD)/obj/tsan/spools.a
	$(call link_test,tsan)

$(BUILD)/tests/fuzz/%: $(BUILD)/obj/asan/tests/fuzz/%.o $(call code_under_test,asan)
	$(call link_test,asan) -fsanitize=fuzzer

# The stand-in driver and CUPTI. Nothing has a run path to them: tests set LD_LIBRARY_PATH.
STANDIN_CUDA_SOURCES := $(wildcard tests/standin/cuda*.c)
STANDIN_CUPTI_SOURCES := $(wildcard tests/standin/cupti*.c)
STANDIN_CUDA := $(BUILD)/tests/standin/libcuda.so.1
STANDIN_CUPTI := $(BUILD)/tests/standin/libcupti.so.13

$(BUILD)/obj/plain/tests/standin/%.o: OBJECT_FLAGS += -fPIC

$(BUILD)/tests/standin/libcuda.so.1: $(call objects,plain,$(STANDIN_CUDA_SOURCES))
	$(link_library) -ldl

$(BUILD)/tests/standin/libcupti.so.13: $(call objects,plain,$(STANDIN_CUPTI_SOURCES)) $(STANDIN_CUDA)
	$(link_library) -ldl $(call runpath,/.)

PROGRAM_LIBRARIES := $(STANDIN_CUPTI) $(STANDIN_CUDA) $(HGPTI)

$(BUILD)/tests/programs/%: $(BUILD)/obj/plain/tests/programs/%.o $(PROGRAM_LIBRARIES)
	$(call link,plain) -ldl -lm $(call runpath,/../../lib)

# What the bats files run. A rules.mk may add prerequisites.
test-programs: $(PRODUCT) $(EXAMPLES) $(PROGRAM_LIBRARIES) $(TEST_PROGRAMS)

CHOSEN_TESTS := $(foreach test,$(CLI_TESTS) $(DEVICE_TESTS) $(FUZZERS) $(UNIT_TESTS), \
	$(if $(findstring $(or $(TESTS),tests/),$(test)),$(test)))

test:
	@scripts/install-packages.sh build ui test
	@$(MAKE) run-tests

run-tests: $(CHOSEN_TESTS) $(if $(filter %.bats,$(CHOSEN_TESTS)),test-programs) \
		$(if $(filter $(DEVICE_TESTS),$(CHOSEN_TESTS)),$(HGRUN_PRODUCT))
	@BUILD='$(abspath $(BUILD))' CUDA='$(abspath $(CUDA))' python3 scripts/run_tests.py $(CHOSEN_TESTS)

fuzz:
	@scripts/install-packages.sh build test
	@$(MAKE) run-fuzzers

run-fuzzers: $(FUZZERS)
	@for fuzzer in $^; do scripts/fuzz.sh $$fuzzer -max_total_time=$(FUZZ_SECONDS) || exit; done
