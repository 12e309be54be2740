# `make demo` and `make dashboard`, both on copies of the sample tables.

PORT ?= 8001
# Paths and s3:// uris for the dashboard to chart in place of the samples.
TABLES ?=
DATASETTE := build/datasette

.PHONY: demo dashboard
demo: $(LIBRARY)
	@rm -rf $(BUILD)/demo && mkdir -p $(BUILD)/demo
	@cp -R tests/fixtures/events.lance $(BUILD)/demo
	@cd $(BUILD)/demo && sqlite3 -bail -cmd '.load ../lance' < "$(CURDIR)/sql/demo.sql"

dashboard: $(LIBRARY) $(DATASETTE)/installed
	$(DATASETTE)/bin/python packaging/datasette/serve.py --library $(LIBRARY) \
		--directory $(BUILD)/dashboard --port $(PORT) $(TABLES)

$(DATASETTE)/installed: packaging/datasette/requirements.txt | $(AFTER_DEPS)
	test -x $(@D)/bin/python || "$$(tests/find-python)" -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
