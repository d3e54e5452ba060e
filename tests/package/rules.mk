# What tests/cli/package.bats and `make bench` need to run the Python package. Nothing is compiled
# ahead, since the tests import little of it.
PACKAGE_VENV := $(BUILD)/python

$(PACKAGE_VENV)/installed: requirements/package.txt
	python3 -m venv --clear $(PACKAGE_VENV)
	$(PACKAGE_VENV)/bin/pip install --quiet --disable-pip-version-check --no-compile --no-deps \
		--requirement $<
	@touch $@

run-tests: $(if $(filter %/package.bats,$(CHOSEN_TESTS)),$(PACKAGE_VENV)/installed)
bench: $(PACKAGE_VENV)/installed
