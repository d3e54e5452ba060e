# The programs that acu's rules are tried on.

$(BUILD)/tests/advice/faults: private NVCC_FLAGS = -O3 -lineinfo -arch=sm_90
$(BUILD)/tests/advice/faults: tests/advice/faults.cu | $(NVCC)
	$(nvcc_program)

test-programs: $(BUILD)/tests/advice/faults $(BUILD)/gpu/kernels
