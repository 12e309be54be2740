# `make lint`: clang-format, clang-tidy, ruff, mypy, shellcheck, and a search of the manual for
# the marks of a merge conflict. `make format` mends layout.

C_FILES = $(shell find ext tests packaging -name '*.[ch]' -not -path '*/node_modules/*')
SHELL_FILES = $(shell grep -rlE '^.!/(usr/)?bin/(env )?(ba)?sh' .ci tests packaging)
SHIPPED_PYTHON = $(shell find packaging -name '*.py')

.PHONY: lint format
lint: $(patsubst %.c,build/tidy/%.ok,$(filter %.c,$(C_FILES))) $(VENV)/installed
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(if $(SHIPPED_PYTHON),$(VENV)/bin/mypy --strict --cache-dir build/mypy $(SHIPPED_PYTHON))
	shellcheck $(SHELL_FILES)
	@! grep -nE '^(<{7}|>{7}) ' *.md docs/*.md

build/tidy/%.ok: %.c .clang-tidy $(PROTO_HEADERS) $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(PREPROCESS) 2>$@.log || { cat $@.log; exit 1; }
	@touch $@

format: $(VENV)/installed
	@clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format .
