# `make demo` and `make dashboard`, both on copies of the sample tables.

PORT ?= 8001
# Tables, or directories of tables, for the dashboard to show in place of the samples.
TABLES ?=
# A file that sql/snapshot.sql writes, for the charts over time.
HISTORY ?=
# With 1, visitors can read the tables' rows.
SHOW_ROWS ?=
QUERY_SECONDS ?= 30
DATASETTE := build/datasette

.PHONY: demo dashboard
demo: $(LIBRARY)
	@rm -rf $(BUILD)/demo && mkdir -p $(BUILD)/demo
	@cp -R tests/fixtures/events.lance $(BUILD)/demo
	@cd $(BUILD)/demo && sqlite3 -bail -cmd '.load ../lance' < "$(CURDIR)/sql/demo.sql"

dashboard: $(LIBRARY) $(DATASETTE)/installed
	$(DATASETTE)/bin/python packaging/datasette/serve.py --library $(LIBRARY) \
		--directory $(BUILD)/dashboard --port $(PORT) --seconds $(QUERY_SECONDS) \
		$(if $(HISTORY),--history "$(HISTORY)") $(if $(filter 1,$(SHOW_ROWS)),--show-rows) $(TABLES)

$(DATASETTE)/installed: packaging/datasette/requirements.txt | $(AFTER_DEPS)
	test -x $(@D)/bin/python || "$$(tests/find-python)" -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
