# `make test`: the C unit tests, then SQL tests with Lance as the oracle.

PROBED_LIBRARY := $(BUILD)/probe/lance.$(SUFFIX)
# The folders of tests mirror those of ext/.
UNIT_SOURCES := $(wildcard $(patsubst ext/%/,tests/%/test_*.c,$(wildcard ext/*/)))
UNIT_TESTS := $(UNIT_SOURCES:tests/%.c=$(BUILD)/unit/%)
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/support/*.c))
# Some tests use both releases of Lance, so every run needs both.
VENV_13 := build/venv13
ORACLES := $(VENV)/installed $(VENV_13)/installed
PYTEST_FLAGS ?= -q -n 2
PYTEST = LANCE_SQLITE_BUILD="$(abspath $(BUILD))" $(PYTEST_ENV) $(PYTHON) -m pytest $(PYTEST_FLAGS)

# Making and syncing so many files takes a disk minutes. The other targets do test on one.
IN_MEMORY = $(shell df -Pk /dev/shm 2>/dev/null | awk '$$4 + 0 > 8e6 { print "TMPDIR=/dev/shm" }')

.PHONY: test test-unit test-sql test-lance-13 test-sanitized
test: test-unit $(LIBRARY) $(PROBED_LIBRARY) $(ORACLES)
	$(IN_MEMORY) $(PYTEST) -o tmp_path_retention_policy=failed

test-sql: $(LIBRARY) $(PROBED_LIBRARY) $(ORACLES)
	$(PYTEST) $(TESTS)

# The tests in which Lance reads or writes beside us, again with the oldest release.
test-lance-13: PYTHON := $(VENV_13)/bin/python
test-lance-13: $(LIBRARY) $(PROBED_LIBRARY) $(ORACLES)
	$(PYTEST) $(or $(TESTS),tests/columnar tests/format tests/table tests/memwal tests/upkeep \
		tests/sqlite)

# Python is not built with the sanitizers, so their runtime is preloaded. Leaks are looked for in
# the C programs alone.
SANITIZER_PRELOAD = $(foreach name,libasan.so libstdc++.so,$(shell $(CC) -print-file-name=$(name)))
PYTHON_ASAN_OPTIONS := detect_leaks=0:malloc_context_size=4:quarantine_size_mb=64
test-sanitized: $(PROTO_HEADERS) $(ORACLES)
	+$(MAKE) --no-print-directory test BUILD=build/asan SANITIZE=address,undefined CFLAGS='-O1 -g1' \
		PYTEST_ENV='LD_PRELOAD="$(SANITIZER_PRELOAD)" ASAN_OPTIONS=$(PYTHON_ASAN_OPTIONS)' \
		PYTEST_FLAGS='$(PYTEST_FLAGS) -m "not heavy"'

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

$(BUILD)/unit/%: $(BUILD)/obj/tests/%.o $(UNIT_SUPPORT) $(CORE_OBJECTS)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lcmocka

# The library again, with the files of tests/probe between it and what it calls. Each function
# named __wrap_NAME there takes the calls to NAME.
PROBE_SOURCES := $(wildcard tests/probe/*.c)
PROBE_WRAPS = $(shell grep -oh '__wrap_[a-z0-9_]\{1,\}' $(PROBE_SOURCES) | sort -u | \
	sed 's/__wrap_/-Wl,--wrap=/')
$(PROBED_LIBRARY): $(OBJECTS) $(PROBE_SOURCES:%.c=$(BUILD)/obj/%.o)
	@mkdir -p $(@D)
	@$(LINK) $(SHARED) $(PROBE_WRAPS) -o $@ $^ $(LIBS)

define INSTALL_VENV
test -x $(@D)/bin/python || "$$(tests/find-python)" -m venv $(@D)
$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
touch $@
endef

$(VENV)/installed: tests/requirements.txt tests/requirements-pytest.txt | $(AFTER_DEPS)
	$(INSTALL_VENV)

$(VENV_13)/installed: tests/requirements-13.txt tests/requirements-pytest.txt | $(AFTER_DEPS)
	$(INSTALL_VENV)
