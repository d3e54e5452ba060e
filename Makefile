# docs/install.md describes the targets. Sources are found by folder, so a new file needs no rule.

BUILD ?= build
override BUILD := $(patsubst %/,%,$(BUILD))

MAKEFLAGS += --no-builtin-rules --no-print-directory
# Goals given together, as in `make clean all`, keep their order.
ifeq ($(MAKELEVEL)$(word 2,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all demo run-demo setup clean FORCE

include make/cuda.mk
include make/compile.mk
include make/product.mk
include make/device.mk
include make/reach.mk
include make/objdump.mk
include make/memcheck.mk
include make/acu.mk
include make/acu-agent.mk
include $(wildcard make/parts/*.mk)
include make/tests.mk
include make/isa.mk
include make/dist.mk
include make/gpu.mk
include make/lint.mk
-include $(wildcard tests/*/rules.mk bench/rules.mk)

all: $(PRODUCT) $(EXAMPLES)

# A goal that installs packages goes on in a second make, which sees what they brought.
demo: setup
	@$(MAKE) run-demo

run-demo: $(PRODUCT) $(BUILD)/examples/kmeans
	$(ASYS) profile --stats=true -f true -o $(BUILD)/demo $(BUILD)/examples/kmeans

setup:
	@scripts/install-packages.sh build

clean:
	rm -rf $(BUILD)
