# acu's guest, which counts on the built-in device.

ACU_AGENT_SOURCES := $(call sources_under,acompute/agent)
ACU_AGENT := $(BUILD)/lib/asight/libacu-agent.so
PRODUCT += $(ACU_AGENT)
PRODUCT_SOURCES += $(ACU_AGENT_SOURCES)

$(call in_every_flavour,$(ACU_AGENT_SOURCES)): OBJECT_FLAGS += -fPIC -fvisibility=hidden
$(call objects,plain,acompute/agent/tally.c acompute/agent/hardware.c): OBJECT_FLAGS += -O3

$(ACU_AGENT): $(call objects,plain,$(ACU_AGENT_SOURCES)) $(SOURCE_LIST)
	$(link_library) -Wl,-z,nodelete,-z,now -static-libgcc

# And its guest for GPUs.
ACU_GPU_SOURCES := $(wildcard acompute/gpu_agent/*.c)
ACU_GPU_AGENT := $(BUILD)/lib/asight/libacu-gpu.so
PRODUCT += $(ACU_GPU_AGENT)
PRODUCT_SOURCES += $(ACU_GPU_SOURCES)

# See the file in that folder.
$(foreach folder,acompute tests/counts,$(foreach flavour,$(FLAVOURS) strict, \
	$(BUILD)/obj/$(flavour)/$(folder)/%)): CUDA_INCLUDES += -idirafter acompute/gpu_agent/stubs

$(call in_every_flavour,$(ACU_GPU_SOURCES)): OBJECT_FLAGS += -fPIC -fvisibility=hidden

$(ACU_GPU_AGENT): $(call objects,plain,$(ACU_GPU_SOURCES) $(addprefix binary/,elf.c cursor.c problem.c) \
		$(addprefix acompute/agent/,journal.c question.c ranges.c)) $(HGPTI) $(SOURCE_LIST)
	$(link_library) -Wl,-z,nodelete,-z,now -static-libgcc -ldl $(call runpath,/..)
