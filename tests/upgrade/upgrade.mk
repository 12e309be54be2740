# `make test-upgrade`: the last release, 0.2.0, built from the history, works beside this library.

RELEASED_COMMIT := d22e693
RELEASED_TREE := build/release-0.2.0
RELEASED_CFLAGS := -O0
RELEASED_LIBRARY := $(RELEASED_TREE)/build/lance.$(SUFFIX)

.PHONY: test-upgrade released-library
test-upgrade: $(LIBRARY) $(RELEASED_LIBRARY) $(ORACLES)
	$(PYTEST) tests/upgrade

released-library: $(RELEASED_LIBRARY)
$(RELEASED_LIBRARY): | $(AFTER_DEPS)
	rm -rf $(RELEASED_TREE) && mkdir -p $(RELEASED_TREE)
	git archive --output $(RELEASED_TREE).tar $(RELEASED_COMMIT)
	tar -x -f $(RELEASED_TREE).tar -C $(RELEASED_TREE)
	+$(MAKE) --no-print-directory --silent -C $(RELEASED_TREE) BUILD=build SANITIZE= \
		CFLAGS=$(RELEASED_CFLAGS) WERROR= >/dev/null
