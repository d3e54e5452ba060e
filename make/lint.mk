# `make lint` checks every file that git does not ignore. C results are kept until a file, or a
# header it includes, changes.

.PHONY: lint run-lint lint-compiled lint-warnings lint-format lint-tidy lint-shell lint-python format

CHECKED_FILES := $(wildcard $(shell git ls-files --cached --others --exclude-standard 2>/dev/null))
checked = $(or $(filter $(1),$(CHECKED_FILES)),$(error make lint needs a git checkout))
CHECKED_C := $(filter %.c,$(CHECKED_FILES))
CHECKED_CUDA := $(filter %.cu,$(CHECKED_FILES))
VENV := $(BUILD)/venv

lint:
	@scripts/install-packages.sh build ui test lint
	@$(MAKE) --keep-going --output-sync=target run-lint

# A second make checks what depends on the first one's results.
run-lint: lint-format lint-shell lint-python lint-compiled

lint-compiled: $(call objects,plain,$(CHECKED_C)) test-programs $(DEVICE_TESTS)
	@+$(MAKE) --output-sync=target lint-warnings lint-tidy COMPILED=yes

# As -Werror would. Only CUDA files that no test uses are compiled for this.
fresh_nvcc_logs = $(shell find $(call nvcc_logs,$(1)) -type f -newer $(1) 2>/dev/null)
lint-warnings: $(if $(COMPILED),$(foreach source,$(CHECKED_CUDA), \
		$(or $(call fresh_nvcc_logs,$(source)),$(BUILD)/obj/strict/$(source).o)))
	@grep -h '' $(addsuffix .warnings,$(call objects,plain,$(CHECKED_C))) \
		$(filter $(call nvcc_logs,%),$^); test $$? = 1

$(BUILD)/obj/strict/%.cu.o: private NVCC_FLAGS = -arch=compute_90 -I. -Ihgpti/include $(CUDA_INCLUDES) \
	-Xcompiler -Wall
$(BUILD)/obj/strict/%.cu.o: %.cu | $(NVCC)
	$(call step,NVCC)$(NVCC) $(NVCC_FLAGS) -Werror all-warnings -MMD -MP -c -o $@ $<

TIDIED := $(CHECKED_C)
ifneq ($(and $(COMPILED),$(TIDY_SINCE)),)
TIDIED := $(shell scripts/changed-sources.sh $(TIDY_SINCE) $(BUILD)/obj/plain $(CHECKED_C))
$(if $(filter 0,$(.SHELLSTATUS)),,$(error cannot tell what changed since $(TIDY_SINCE)))
endif
lint-tidy: $(TIDIED:%.c=$(BUILD)/obj/strict/%.tidy)

# clang-tidy counts aloud the warnings that it hid, so its output is shown only on failure.
$(BUILD)/obj/strict/%.tidy: %.c $(BUILD)/obj/plain/%.o .clang-tidy
	$(call step,TIDY)clang-tidy --quiet $< -- $(SOURCE_FLAGS) $(OBJECT_FLAGS) >$@ 2>&1 || \
		{ cat $@; exit 1; }

lint-format:
	@clang-format --dry-run --Werror $(call checked,%.c %.h %.cu %.cuh)

lint-shell:
	@shellcheck $(call checked,%.sh %.bash %.bats .ci/run)

lint-python: $(VENV)/installed
	@$(VENV)/bin/ruff check --quiet --no-cache $(call checked,%.py)
	@$(VENV)/bin/ruff format --quiet --no-cache --diff $(call checked,%.py)
	@$(VENV)/bin/mypy --no-error-summary --cache-dir $(BUILD)/obj/mypy \
		$(filter-out tests/%,$(call checked,%.py))

format: $(VENV)/installed
	@clang-format -i $(call checked,%.c %.h %.cu %.cuh)
	@$(VENV)/bin/ruff format --quiet --no-cache $(call checked,%.py)

$(VENV)/installed: requirements/lint.txt
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
