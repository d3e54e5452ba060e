# What the sources that read NVML and PM sampling need beyond a minimal toolkit.

METRICS_INCLUDE := $(BUILD)/obj/metrics-include
NVML_SOURCES := collect/nvml.c collect/topology.c $(wildcard collect/metrics/gpu_*.c tests/metrics/*.c)
NVML_TARGETS := $(call in_every_flavour,$(NVML_SOURCES)) $(NVML_SOURCES:%.c=$(BUILD)/obj/strict/%.tidy)

$(NVML_TARGETS): OBJECT_FLAGS += -isystem $(METRICS_INCLUDE)
$(NVML_TARGETS): | $(METRICS_INCLUDE)/string $(if $(wildcard $(CUDA)/include/nvml.h),,$(METRICS_INCLUDE)/nvml.h)

$(METRICS_INCLUDE)/nvml.h: requirements/nvml.txt
	@scripts/install-nvml-header.sh $< $@

# cupti_profiler_host.h includes this header of C++, and uses nothing from it.
$(METRICS_INCLUDE)/string:
	@mkdir -p $(@D) && touch $@
