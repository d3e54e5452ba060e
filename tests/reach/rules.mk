# One small program, built in each of the ways by which the built-in device must be reached.

REACH := $(BUILD)/tests/reach
REACH_OBJECTS := $(BUILD)/obj/plain/tests/reach

square_flags_plain := -arch=sm_90
square_flags_separate := -arch=sm_90 -rdc=true
square_flags_debug := -arch=compute_90 -G --default-stream per-thread
square_flags_without_ptx := -gencode arch=compute_90,code=sm_90

$(REACH_OBJECTS)/square_%.o: tests/reach/square.cu tests/reach/square.h | $(NVCC)
	$(nvcc_compile) $(square_flags_$*) -I. -Xcompiler -fPIC,-Wall -c -o $@ $<

$(REACH_OBJECTS)/device_link.o: $(REACH_OBJECTS)/square_separate.o
	$(call step,NVCC)$(NVCC) -arch=sm_90 -dlink -Xcompiler -fPIC -L$(CUDA)/lib -o $@ $<

# As nvcc links them. NVIDIA's wheel has no libcudart.so, and the RPATH leads to their own library.
CUDA_LIBRARY_PATH := $(addprefix -L,$(CUDA)/lib $(CUDA)/lib64)
STATIC_RUNTIME := $(CUDA_LIBRARY_PATH) -lcudart_static -lstdc++
SHARED_RUNTIME := $(CUDA_LIBRARY_PATH) -l:libcudart.so.13 -lstdc++ \
	-Wl,--disable-new-dtags,-rpath,$(abspath $(CUDA))/lib:$(abspath $(CUDA))/lib64

# $(call reach_rule,NAME,OBJECTS,LINK FLAGS)
define reach_rule
$(REACH)/$(1): $(2:%=$(REACH_OBJECTS)/%.o)
	$$(call link,plain) $(3)
reach-programs: $(REACH)/$(1)
endef
$(eval $(call reach_rule,static,words square_plain,$$(STATIC_RUNTIME)))
$(eval $(call reach_rule,shared,words square_plain,$$(SHARED_RUNTIME) -s))
$(eval $(call reach_rule,fixed_address,words square_plain,$$(STATIC_RUNTIME) -no-pie))
$(eval $(call reach_rule,separate,words square_separate device_link,$$(STATIC_RUNTIME)))
$(eval $(call reach_rule,debug_per_thread,words square_debug,$$(STATIC_RUNTIME)))
$(eval $(call reach_rule,without_ptx,words square_without_ptx,$$(STATIC_RUNTIME)))
$(eval $(call reach_rule,asan,words square_plain,$$(STATIC_RUNTIME) -fsanitize=address))
$(eval $(call reach_rule,libstatic.so,square_plain,-shared $$(STATIC_RUNTIME)))
$(eval $(call reach_rule,libshared.so,square_plain,-shared $$(SHARED_RUNTIME)))
$(eval $(call reach_rule,plugins,plugins,-ldl))
$(eval $(call reach_rule,driver,driver,-ldl))

# The kernel is in a library, which the loader finds after NVIDIA's runtime.
$(REACH)/split: $(REACH_OBJECTS)/words.o | $(REACH)/libshared.so
	$(call link,plain) $(SHARED_RUNTIME) -L$(@D) -lshared '-Wl,-rpath,$$ORIGIN'

$(REACH)/client: $(REACH_OBJECTS)/client.o $(HGPTI) | $(DRIVER_FOR_LINKING)
	$(call link,plain) $(DRIVER_FOR_LINKING) $(call runpath,/../../lib)

.PHONY: reach-programs
reach-programs: $(REACH)/split $(REACH)/client $(BUILD)/tests/device/entry_points
test-programs: reach-programs
