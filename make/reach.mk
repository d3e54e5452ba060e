# The built-in device as the libraries that a program loads, hgrun, and the programs that test them.

DEVICE_LIB := $(BUILD)/lib/asight/device
DEVICE_LIBRARY := $(DEVICE_LIB)/libasight-device.so
DEVICE_AUDIT := $(DEVICE_LIB)/libasight-audit.so
DROP_INS := $(addprefix $(DEVICE_LIB)/,libcuda.so.1 libcudart.so.12 libcudart.so.13)
HGRUN := $(BUILD)/bin/hgrun
HGRUN_PRODUCT := $(HGRUN) $(DEVICE_LIBRARY) $(DEVICE_AUDIT) $(DROP_INS)

AUDIT_SOURCES := $(wildcard runtime/reach/*.c)
HGRUN_SOURCES := $(wildcard hgrun/*.c)
RUNTIME_SOURCES := $(filter-out $(AUDIT_SOURCES),$(call sources_under,runtime))
PRODUCT += $(HGRUN_PRODUCT) $(patsubst runtime/%,$(BUILD)/%,$(wildcard runtime/include/*.h))
PRODUCT_SOURCES += $(RUNTIME_SOURCES) $(AUDIT_SOURCES) $(HGRUN_SOURCES)

$(call in_every_flavour,$(filter-out $(DEVICE_SOURCES),$(RUNTIME_SOURCES)) $(AUDIT_SOURCES)): \
	OBJECT_FLAGS += -fPIC -fvisibility=hidden -ffp-contract=off

$(HGRUN): $(call objects,plain,$(HGRUN_SOURCES)) $(BUILD)/obj/plain/front-end.a
	$(link_command)

$(BUILD)/include/%.h: runtime/include/%.h
	$(call step,COPY)cp $< $@

GENERATED := $(BUILD)/obj/generated
GENERATED_SOURCES := $(addprefix $(GENERATED)/,device_tables.c runtime_names.c \
	$(addsuffix .s,$(notdir $(DROP_INS))))
RUNTIME_OBJECTS := $(call objects,plain,$(RUNTIME_SOURCES))

$(GENERATED)/made: $(RUNTIME_OBJECTS) scripts/api_tables.py $(SOURCE_LIST)
	$(call step,GEN)nm -P $(RUNTIME_OBJECTS) >$@.symbols && python3 scripts/api_tables.py $(@D) \
		$(filter-out -isystem,$(CUDA_INCLUDES)) <$@.symbols && touch $@
$(GENERATED_SOURCES): $(GENERATED)/made ;

$(GENERATED)/%.o: $(GENERATED)/%.c runtime/api.h runtime/api_tables.h
	$(call step,CC)$(CC) -O1 -I. -fPIC -fvisibility=hidden -c -o $@ $<

# -Bsymbolic, so that its calls to its own entry points stay inside it.
$(DEVICE_LIBRARY): $(RUNTIME_OBJECTS) $(GENERATED)/device_tables.o $(BUILD)/obj/plain/binary.a \
		$(HGPTI) runtime/exports.map
	$(link_guest) $(BINARY_LIBS) -lm -Wl,-Bsymbolic $(call runpath,/../..)

# Programs ask for the runtime's functions by a version that is named after its library.
$(DEVICE_LIB)/libcudart.so.%: private VERSIONING := -Wl,--default-symver
$(DROP_INS): $(DEVICE_LIB)/%: $(GENERATED)/%.s $(DEVICE_LIBRARY)
	$(call link,plain) $< $(DEVICE_LIBRARY) -shared -Wl,-soname,$(@F) $(VERSIONING) $(call runpath,/.)

$(DEVICE_AUDIT): $(call objects,plain,$(AUDIT_SOURCES) runtime/notice.c runtime/outcome.c) \
		$(GENERATED)/runtime_names.o $(BUILD)/obj/plain/binary.a
	$(link_library) $(BINARY_LIBS) -Wl,-z,now

# tests/device/NAME.cu and NAME.c check themselves. A line `// nvcc: FLAGS` in one adds flags, and
# replaces the architecture if it names one.
DEVICE_TEST_SOURCES := $(wildcard tests/device/*.cu tests/device/*.c)
DEVICE_TESTS := $(addprefix $(BUILD)/,$(basename $(DEVICE_TEST_SOURCES)))
own_nvcc_flags = $(shell sed -n 's|^// nvcc:||p' $<)
device_test_flags = $(if $(filter -G,$(own_nvcc_flags)),,-lineinfo) \
	$(if $(findstring arch=,$(own_nvcc_flags)),,-arch=compute_90) \
	$(own_nvcc_flags) -I. -Ihgpti/include $(CUDA_INCLUDES) -Xcompiler -Wall

$(BUILD)/tests/device/%: private NVCC_FLAGS = $(device_test_flags)

# Only these take part in the link: on a GPU, the programs find NVIDIA's library of that name.
DRIVER_FOR_LINKING := $(BUILD)/obj/link/libcuda.so
$(DRIVER_FOR_LINKING): $(GENERATED)/libcuda.so.1.s
	$(call link,plain) $< -shared -Wl,-soname,libcuda.so.1 -Wl,--defsym,asight_entry_points=0

$(BUILD)/tests/device/%: tests/device/%.cu | $(NVCC) $(DRIVER_FOR_LINKING)
	$(nvcc_program) -L$(dir $(DRIVER_FOR_LINKING))

$(BUILD)/tests/device/%: $(BUILD)/obj/plain/tests/device/%.o | $(DRIVER_FOR_LINKING)
	$(call link,plain) $(DRIVER_FOR_LINKING) -ldl -lm
