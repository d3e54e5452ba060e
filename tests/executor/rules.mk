EXECUTOR_TESTS := $(BUILD)/tests/executor

$(EXECUTOR_TESTS)/cases: private NVCC_FLAGS = -gencode arch=compute_90a,code=compute_90a -lineinfo
$(EXECUTOR_TESTS)/cases: tests/executor/cases.cu | $(NVCC)
	$(nvcc_program)

$(BUILD)/obj/plain/tests/executor/probe.o: OBJECT_FLAGS += -fPIC
$(EXECUTOR_TESTS)/libprobe.so: $(BUILD)/obj/plain/tests/executor/probe.o
	$(link_library)

test-programs: $(EXECUTOR_TESTS)/cases $(EXECUTOR_TESTS)/libprobe.so
