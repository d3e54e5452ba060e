# The runtime API's tests that are not one plain CUDA file.

CUDART_TESTS := $(BUILD)/tests/cudart
CUDART_OBJECTS := $(BUILD)/obj/plain/tests/cudart

# Linked to the drop-in, which has NVIDIA's symbols and version.
$(CUDART_TESTS)/cuda12: $(CUDART_OBJECTS)/cuda12.o $(DEVICE_LIB)/libcudart.so.12
	$(call link,plain) $(DEVICE_LIB)/libcudart.so.12 -Wl,--allow-shlib-undefined

linked_flags_second := -DSECOND
$(CUDART_OBJECTS)/linked_%.o: tests/cudart/linked.cu tests/device/check.h | $(NVCC)
	$(nvcc_compile) -arch=sm_90 -rdc=true $(linked_flags_$*) -I. -c -o $@ $<

$(CUDART_TESTS)/linked: $(CUDART_OBJECTS)/linked_first.o $(CUDART_OBJECTS)/linked_second.o
	$(call step,NVCC)$(NVCC) -arch=sm_90 -L$(CUDA)/lib -o $@ $^

test-programs: $(CUDART_TESTS)/cuda12 $(CUDART_TESTS)/linked
