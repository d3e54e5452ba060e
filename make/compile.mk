# How C is compiled and linked. Every source can be built in each flavour, under obj/FLAVOUR.

CFLAGS ?= -O2 -g
CLANG ?= clang

# One short line for each file made; V=1 shows the commands instead.
step = @mkdir -p $(@D) $(BUILD)/obj $(if $(V),,&& printf '  %-6s %s\n' $(1) $@)$(newline)$(if $(V),,@)
define newline


endef

FRONT_END_PACKAGES := glib-2.0 sqlite3 yajl zlib
FRONT_END_INCLUDES := $(patsubst -I%,-isystem %, \
	$(shell pkg-config --cflags-only-I $(FRONT_END_PACKAGES) 2>/dev/null))
# LLVM's __cxa_demangle: libstdc++'s refuses names over 1024 characters, as CUTLASS kernels have.
DEMANGLER ?= $(lastword $(sort $(wildcard /usr/lib/llvm-*/lib/libc++abi.a)))
FRONT_END_LIBS = $(shell pkg-config --libs $(FRONT_END_PACKAGES)) $(DEMANGLER) -lm

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat-security \
	-Wno-unused-parameter -Wno-missing-field-initializers
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -pthread -I. -Ihgpti/include -Iruntime/include $(CUDA_INCLUDES) \
	$(FRONT_END_INCLUDES) $(WARNINGS) $(CPPFLAGS)

# Unoptimised, since these objects take longer to build than their tests take to run.
SANITIZE_LEVEL ?= -O0
SANITIZE := $(SANITIZE_LEVEL) -fno-omit-frame-pointer -fno-sanitize-recover=all
FLAVOURS := plain asan tsan
plain_cc = $(CC) $(CFLAGS)
# Unit tests and fuzzers share these objects.
asan_cc = $(CLANG) -g $(SANITIZE) -fsanitize=address,undefined,fuzzer-no-link
tsan_cc = $(CC) $(CFLAGS) $(SANITIZE) -fsanitize=thread

# $(call objects,FLAVOUR,SOURCES)
objects = $(patsubst %.c,$(BUILD)/obj/$(1)/%.o,$(2))
in_every_flavour = $(foreach flavour,$(FLAVOURS),$(call objects,$(flavour),$(1)))

# Warnings are kept beside each object, so that `make lint` can fail on them with no second compile.
define compile_rule
$(BUILD)/obj/$(1)/%.o: %.c make/compile.mk | $(NVCC)
	$$(call step,CC)scripts/keep-warnings.sh $$@.warnings \
		$$($(1)_cc) $$(SOURCE_FLAGS) $$(OBJECT_FLAGS) -MMD -MP -c -o $$@ $$<
endef
$(foreach flavour,$(FLAVOURS),$(eval $(call compile_rule,$(flavour))))

# $(call link,FLAVOUR), followed by any further flags and libraries.
link = $(call step,LINK)$($(1)_cc) -pthread -Wl,--as-needed $(LDFLAGS) -o $@ \
	$(filter %.o,$^) $(filter %.a,$^) $(filter %.so %.so.1 %.so.13,$^) $(LDLIBS)
link_library = $(call link,plain) -shared -Wl,-soname,$(@F) -Wl,-z,defs
runpath = -Wl,--enable-new-dtags $(foreach folder,$(1),'-Wl,-rpath,$$ORIGIN$(folder)')
# Thin, so that members are known by path and two folders may each have a format.c.
archive = $(call step,AR)rm -f $@ && $(AR) rcsT $@ $(filter %.o,$^)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
