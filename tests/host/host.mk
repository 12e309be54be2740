# Small programs that load the library as an application would; tests/host/test_host.py runs them.
# They replace glibc's allocator, so they are for Linux.

ifeq ($(SUFFIX),so)
HOSTS := $(addprefix $(BUILD)/host/,allocation_walk endurance forking old_sqlite threads)
test test-sql test-newest-sqlite: $(HOSTS)
test-s3: $(BUILD)/host/threads
endif

$(BUILD)/host/allocation_walk $(BUILD)/host/endurance: $(BUILD)/obj/tests/host/allocator.o
$(BUILD)/host/%: $(BUILD)/obj/tests/host/%.o $(BUILD)/obj/tests/host/host.o
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ -lsqlite3 -ldl -pthread

.PHONY: test-threads
S3_THREAD_TESTS = $(if $(filter-out 0,$(S3)),$(if $(shell ls $(MINIO) 2>/dev/null),tests/store/s3/test_threads.py))
test-threads: $(PROTO_HEADERS) $(VENV)/installed $(if $(filter-out 0,$(S3)),minio-if-possible)
	@test -n "$(S3_THREAD_TESTS)" || echo "test-threads: S3 is left out; it needs S3=1 and MinIO"
	+$(MAKE) --no-print-directory BUILD=build/tsan SANITIZE=thread CFLAGS='-O1 -g' \
		build/tsan/lance.$(SUFFIX) build/tsan/host/threads build/tsan/host/forking
	TEST_STORAGE=disk,s3 HOST_BUILD="$(abspath build/tsan)" $(MAKE) --no-print-directory test-sql PYTEST_FLAGS=-q \
		TESTS='tests/host $(S3_THREAD_TESTS) -k threads'
