# The store and the tables against emulators on loopback. `make test-object-stores` runs all of
# these, and TESTS narrows any of them.
#   test-s3     MinIO, and a build without object storage
#   test-azure  Azurite
#   test-gcs    fake-gcs-server
#   test-curls  the store's own S3 tests again, on later releases of libcurl

MINIO := build/minio/bin/minio
AZURITE := build/azurite/node_modules/.bin/azurite-blob
FAKE_GCS := build/fake-gcs-server/bin/fake-gcs-server
CURLS := 8.14.1 newest
CURL_TESTS := $(addprefix tests/store/,test_bucket*.py test_deleting.py test_large_uploads.py \
	s3/test_configuration.py s3/test_protection.py)
NO_S3_LIBRARY := build/no-s3/lance.$(SUFFIX)
BUCKET_TEST_NEEDS = $(LIBRARY) $(PROBED_LIBRARY) $(ORACLES)

.PHONY: test-object-stores test-s3 test-azure test-gcs test-curls test-no-s3 minio-if-possible
test-object-stores:
	+@set -e; for goal in test-s3 test-azure test-gcs test-curls; do $(MAKE) --no-print-directory $$goal; done

test-s3: $(BUCKET_TEST_NEEDS) $(MINIO) $(BUILD)/store/test_addresses $(if $(TESTS),,test-no-s3)
	$(BUILD)/store/test_addresses
	TEST_STORAGE=s3 $(PYTEST) $(TESTS)

test-azure: $(BUCKET_TEST_NEEDS) $(AZURITE) $(MINIO)
	TEST_STORAGE=azure $(PYTEST) $(TESTS)

test-gcs: $(BUCKET_TEST_NEEDS) $(FAKE_GCS) $(MINIO)
	TEST_STORAGE=gcs $(PYTEST) $(TESTS)

test-curls: $(BUCKET_TEST_NEEDS) $(MINIO) $(CURLS:%=build/curl-%/lib/libcurl.so.4)
	set -e; for curl in $(CURLS); do \
		export TEST_LIBCURL="$(abspath build)/curl-$$curl/lib"; \
		LD_LIBRARY_PATH="$$TEST_LIBCURL" TEST_STORAGE=s3 $(PYTEST) $(or $(TESTS),$(CURL_TESTS)); \
	done

$(BUILD)/store/test_addresses: $(BUILD)/obj/tests/store/bucket/test_addresses.o $(CORE_OBJECTS)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lcmocka

# Headers that only stop the compiler stand in front of those of libcurl, Expat and OpenSSL.
test-no-s3: $(PROTO_HEADERS) $(VENV)/installed
	@mkdir -p build/no-s3/include/curl build/no-s3/include/openssl
	@cd build/no-s3/include && test -f openssl/err.h || \
		echo '#error' | tee curl/curl.h openssl/err.h >expat.h
	+@$(MAKE) --no-print-directory --silent BUILD=build/no-s3 S3=0 CFLAGS=-O0 SANITIZE= \
		CPPFLAGS=-Ibuild/no-s3/include >/dev/null
	PYTHONPATH=tests $(PYTHON) tests/store/s3/without_s3.py $(NO_S3_LIBRARY)

$(MINIO): | $(AFTER_DEPS)
	packaging/conda-install build/minio minio-server=2025.01

build/curl-%/lib/libcurl.so.4: | $(AFTER_DEPS)
	packaging/conda-install build/curl-$* libcurl$(if $(filter newest,$*),,=$*)

# Later releases need a later Node.js than 20.
$(AZURITE): | $(AFTER_DEPS)
	npm install --prefix build/azurite --no-save --no-package-lock --ignore-scripts --no-audit \
		--no-fund --loglevel=error azurite@3.35.0

$(FAKE_GCS): | $(AFTER_DEPS)
	GOBIN="$(abspath $(@D))" go install github.com/fsouza/fake-gcs-server@v1.56.1

bench: minio-if-possible
minio-if-possible:
	+@$(MAKE) --no-print-directory --silent $(MINIO) >&2 || true

ifeq ($(S3),0)
fuzz-s3:
	@echo "s3: not in this build"
endif
