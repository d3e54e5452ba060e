# Stand-ins for NVML and for CUPTI's PM sampling. The second has the rest of CUPTI as a dependency.

$(BUILD)/obj/plain/tests/metrics/%.o: OBJECT_FLAGS += -fPIC

$(BUILD)/tests/metrics/libnvidia-ml.so.1: $(BUILD)/obj/plain/tests/metrics/nvml.o
	$(link_library)

$(BUILD)/tests/metrics/libcupti.so.pm: $(BUILD)/obj/plain/tests/metrics/pm_sampling.o \
		$(STANDIN_CUPTI) $(STANDIN_CUDA)
	$(link_library) -Wl,--no-as-needed $(STANDIN_CUPTI)

test-programs: $(addprefix $(BUILD)/tests/metrics/,libnvidia-ml.so.1 libcupti.so.pm)
