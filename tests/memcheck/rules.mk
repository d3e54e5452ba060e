# Each tests/memcheck/NAME.cu is built as NAME.lineinfo, NAME.debug and NAME.bare. A line
# `// builds: lineinfo debug` in it limits those. A line `// nvcc: FLAGS` adds flags, and replaces
# the architecture if it names one.

MEMCHECK_BUILDS := lineinfo debug bare
# nvcc's -O is for host code alone, and doubles the build's time. Only these are about host code.
host_level = $(if $(filter bugs host% report streams%,$*),-O3,-O0)
memcheck_lineinfo_flags = $(host_level) -g -lineinfo
memcheck_debug_flags := -g -G
memcheck_bare_flags = $(host_level)
memcheck_test_flags = $(if $(findstring arch=,$(own_nvcc_flags)),,-arch=compute_90) \
	$(own_nvcc_flags) -I. -Ihgpti/include $(CUDA_INCLUDES) -Xcompiler -Wall

define memcheck_build_rule
$(BUILD)/tests/memcheck/%.$(1): tests/memcheck/%.cu | $(NVCC) $(DRIVER_FOR_LINKING)
	$$(nvcc_compile) $$(memcheck_$(1)_flags) $$(memcheck_test_flags) -MMD -MP \
		-MF $$(call nvcc_depfile,$$<.$(1)) -o $$@ $$< -L$(CUDA)/lib -L$(dir $(DRIVER_FOR_LINKING)) -ldl
endef
$(foreach build,$(MEMCHECK_BUILDS),$(eval $(call memcheck_build_rule,$(build))))

memcheck_builds_of = $(addprefix $(BUILD)/$(1:.cu=.), \
	$(or $(shell sed -n 's|^// builds:||p' $(1)),$(MEMCHECK_BUILDS)))
test-programs: $(foreach source,$(wildcard tests/memcheck/*.cu),$(call memcheck_builds_of,$(source)))
