# `make test-newest-sqlite`: the SQL tests again, with the newest SQLite of conda-forge as the shell
# and under Python. Delete build/newest-sqlite to pick up a later release.

NEWEST_SQLITE := $(abspath build/newest-sqlite)
LIBRARY_PATH_VARIABLE := $(if $(filter dylib,$(SUFFIX)),DYLD_LIBRARY_PATH,LD_LIBRARY_PATH)
# The other folders test storage, on which the release of SQLite has no bearing.
SQLITE_FACING_TESTS := tests/columnar tests/table tests/sqlite tests/manual tests/memwal/test_views.py

.PHONY: test-newest-sqlite
test-newest-sqlite: $(LIBRARY) $(PROBED_LIBRARY) $(ORACLES) build/newest-sqlite/installed
	PATH="$(NEWEST_SQLITE)/bin:$$PATH" $(LIBRARY_PATH_VARIABLE)="$(NEWEST_SQLITE)/lib" \
		EXPECTED_SQLITE=$$("$(NEWEST_SQLITE)/bin/sqlite3" :memory: 'SELECT sqlite_version()') \
		$(PYTEST) tests/host/test_host_sqlite.py $(or $(TESTS),$(SQLITE_FACING_TESTS))

# Only the shell and the library are exposed, so that conda's other libraries displace nothing.
build/newest-sqlite/installed:
	packaging/conda-install $(@D)/conda sqlite
	mkdir -p $(@D)/bin $(@D)/lib
	cd $(@D)/bin && ln -sf ../conda/bin/sqlite3 .
	cd $(@D)/lib && ln -sf ../conda/lib/libsqlite3.* .
	touch $@
