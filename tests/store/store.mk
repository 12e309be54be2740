# `make test-s3`: the store and the tables against MinIO on loopback, then a build without S3.

MINIO := build/minio/bin/minio
NO_S3_LIBRARY := build/no-s3/lance.$(SUFFIX)

.PHONY: test-s3 test-no-s3 minio-if-possible
test-s3: $(LIBRARY) $(PROBED_LIBRARY) $(ORACLES) $(MINIO) $(BUILD)/s3/test_urls \
		$(if $(TESTS),,test-no-s3)
	$(BUILD)/s3/test_urls
	TEST_STORAGE=s3 $(PYTEST) $(TESTS)

$(BUILD)/s3/test_urls: $(BUILD)/obj/tests/store/s3/test_urls.o $(CORE_OBJECTS)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lcmocka

# Headers that only stop the compiler stand in front of those of libcurl and Expat.
test-no-s3: $(PROTO_HEADERS) $(VENV)/installed
	@mkdir -p build/no-s3/include/curl
	@cd build/no-s3/include && test -f expat.h || echo '#error' | tee curl/curl.h >expat.h
	+@$(MAKE) --no-print-directory --silent BUILD=build/no-s3 S3=0 CFLAGS=-O0 SANITIZE= \
		CPPFLAGS=-Ibuild/no-s3/include >/dev/null
	PYTHONPATH=tests $(PYTHON) tests/store/s3/without_s3.py $(NO_S3_LIBRARY)

$(MINIO): | $(AFTER_DEPS)
	packaging/conda-install build/minio minio-server=2025.01

bench: minio-if-possible
minio-if-possible:
	+@$(MAKE) --no-print-directory --silent $(MINIO) >&2 || true

ifeq ($(S3),0)
fuzz-s3:
	@echo "s3: not in this build"
endif
