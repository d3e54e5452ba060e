# The audit library that traces cuBLAS, cuDNN, NCCL and PyTorch's allocator.

BINDINGS_SOURCES := $(wildcard asys/audit/*.c)
BINDINGS_LIBRARY := $(BUILD)/lib/asight/libasys-bindings.so
PRODUCT += $(BINDINGS_LIBRARY)
PRODUCT_SOURCES += $(BINDINGS_SOURCES)

$(call in_every_flavour,$(BINDINGS_SOURCES)): OBJECT_FLAGS += -fPIC -fvisibility=hidden

$(BINDINGS_LIBRARY): $(BUILD)/obj/plain/binary.a \
		$(call objects,plain,$(BINDINGS_SOURCES) runtime/reach/static_tls.c runtime/reach/object.c)
	$(link_library) $(BINARY_LIBS) -Wl,-z,now

test-programs: $(BUILD)/gpu/allocations
