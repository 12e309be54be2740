# Small programs that load the library as an application would; tests/sql/test_host.py runs them.
# They replace glibc's allocator, so they are for Linux.

ifeq ($(SUFFIX),so)
HOSTS := $(addprefix $(BUILD)/host/,allocation_walk endurance old_sqlite threads)
test test-sql: $(HOSTS)
endif

$(BUILD)/host/allocation_walk $(BUILD)/host/endurance: $(BUILD)/obj/tests/host/allocator.o
$(BUILD)/host/%: $(BUILD)/obj/tests/host/%.o $(BUILD)/obj/tests/host/host.o
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ -lsqlite3 -ldl -pthread

.PHONY: test-threads
test-threads: $(PROTO_HEADERS) $(VENV)/installed
	+$(MAKE) --no-print-directory BUILD=build/tsan SANITIZE=thread CFLAGS='-O1 -g' \
		build/tsan/lance.$(SUFFIX) build/tsan/host/threads
	HOST_BUILD=$(abspath build/tsan) $(MAKE) --no-print-directory test-sql PYTEST_FLAGS=-q \
		TESTS='tests/sql/test_host.py -k threads'
