# `make fuzz` runs every target for FUZZ_SECONDS under ASan and UBSan, and `make fuzz-NAME` one.
# A target starts from the inputs that seeds/NAME.py makes with its `seeds()`, and from the past
# findings in regressions/NAME/.

FUZZ_SECONDS ?= 600
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
ifeq ($(S3),0)
FUZZ_NAMES := $(filter-out s3%,$(FUZZ_NAMES))
endif
FUZZ_MAKE = $(MAKE) --no-print-directory BUILD=build/fuzz CC=clang CFLAGS='-O1 -g' \
	SANITIZE=fuzzer-no-link,address,undefined

.PHONY: fuzz fuzzers
fuzz: $(FUZZ_NAMES:%=fuzz-%)

fuzzers: $(PROTO_HEADERS)
	+@$(FUZZ_MAKE) $(FUZZ_NAMES:%=build/fuzz/fuzz_%)

fuzz-%: fuzzers build/fuzz/corpus/%/.seeded
	@build/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 -rss_limit_mb=3072 \
		-artifact_prefix=build/fuzz/$*- $(FUZZ_FLAGS) build/fuzz/corpus/$* \
		$(wildcard tests/fuzz/regressions/$*) >build/fuzz/$*.log 2>&1 || \
		{ tail -n 60 build/fuzz/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 build/fuzz/$*.log)"

build/fuzz/corpus/%/.seeded: tests/fuzz/seeds/%.py $(VENV)/installed
	PYTHONPATH=tests $(PYTHON) tests/fuzz/write_seeds.py $< $(@D)
	@touch $@

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(CORE_OBJECTS)
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)
