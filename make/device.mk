# binary/ and the built-in device. Both are guests, and binary/ also serves the front ends.

BINARY_SOURCES := $(call sources_under,binary)
DEVICE_SOURCES := $(call sources_under,$(wildcard $(addprefix runtime/,exec isa observe))) \
	$(wildcard runtime/*.c)

# What binary.a needs. Static and hidden, so that they cannot meet a program's own copies.
BINARY_ARCHIVES := $(foreach name,lz4 zstd,$(shell $(CC) -print-file-name=lib$(name).a))
BINARY_LIBS := $(BINARY_ARCHIVES) -Wl,--exclude-libs,liblz4.a:libzstd.a

$(call in_every_flavour,$(BINARY_SOURCES) $(DEVICE_SOURCES)): OBJECT_FLAGS += -fPIC -fvisibility=hidden
# Results must not depend on whether the host fuses a multiply with an add.
$(call in_every_flavour,$(DEVICE_SOURCES)): OBJECT_FLAGS += -ffp-contract=off -fno-math-errno

# The executor's lane loops are written to be vectorised, and read slots as several types.
EXECUTOR_SOURCES := $(wildcard $(addprefix runtime/exec/,quick/*.c ops/*.c values.c warp.c block.c)) \
	runtime/observe/hooks.c runtime/observe/debugging.c
$(call objects,plain,$(EXECUTOR_SOURCES)): OBJECT_FLAGS += -O3 -fno-trapping-math
$(call in_every_flavour,$(DEVICE_SOURCES)): OBJECT_FLAGS += -fno-strict-aliasing
$(call in_every_flavour,runtime/exec/quick/avx2.c): OBJECT_FLAGS += -mavx2 -mfma

define device_archive_rules
$(BUILD)/obj/$(1)/binary.a: $(call objects,$(1),$(BINARY_SOURCES)) $(SOURCE_LIST)
	$$(archive)
$(BUILD)/obj/$(1)/device.a: $(call objects,$(1),$(DEVICE_SOURCES)) $(SOURCE_LIST)
	$$(archive)
endef
$(foreach flavour,$(FLAVOURS),$(eval $(call device_archive_rules,$(flavour))))

PRODUCT_SOURCES += $(BINARY_SOURCES) $(DEVICE_SOURCES)
