# `make demo`, on a copy of a sample table, and `make dashboard`.

PORT ?= 8001
# Tables, or directories of tables, for the dashboard to show in place of the samples: one path,
# or several as a shell would split them.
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

dashboard: export DASHBOARD_TABLES = $(or $(TABLES),tests/fixtures/*.lance)
dashboard: $(DATASETTE)/installed
	@if [ -e "$$DASHBOARD_TABLES" ]; then set -- "$$DASHBOARD_TABLES"; \
	else eval "set -- $$DASHBOARD_TABLES"; fi; \
	exec $(DATASETTE)/bin/sqlite-lance-dashboard --port $(PORT) --seconds $(QUERY_SECONDS) \
		$(if $(HISTORY),--history "$(HISTORY)") $(if $(filter 1,$(SHOW_ROWS)),--show-rows) -- "$$@"

$(DATASETTE)/installed: build/bundle/$(notdir $(LIBRARY)) pyproject.toml \
		$(wildcard sql/* docs/*.md) $(shell find packaging/python -type f) | $(AFTER_DEPS)
	test -x $(@D)/bin/python || "$$(tests/find-python)" -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile '.[dashboard]'
	touch $@
