# `make test-dashboard`: what `make dashboard` serves, in the Chromium on PATH or in CHROMIUM.

DASHBOARD_TEST_NEEDS := $(LIBRARY) $(VENV)/installed build/datasette/installed \
	build/playwright/installed $(MINIO)

.PHONY: test-dashboard
test-dashboard: $(DASHBOARD_TEST_NEEDS)
	PYTHONPATH=build/playwright $(PYTEST) -n 0 tests/dashboard

build/playwright/installed: tests/dashboard/requirements.txt | $(VENV)/installed
	rm -rf $(@D)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile --target $(@D) -r $<
	touch $@
