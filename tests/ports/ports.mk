# Builds by other compilers, with warnings as errors. Each runs the unit tests and a table's life.
#   test-arm         Debian's cross compiler for aarch64, under qemu-user
#   test-clang       the clang on PATH
#   test-newest-gcc  the newest GCC of conda-forge; delete build/newest-gcc to pick up a later one
# `make test-ports` runs all three. They need Debian or a system like it.

# GCC finds most of its warnings only when it optimises.
PORT_CFLAGS ?= -O1
ARM_ROOT := $(abspath build/arm64/root)
ARM_LIBRARIES := $(ARM_ROOT)/usr/lib/aarch64-linux-gnu
ARM_PACKAGES := libprotobuf-c-dev libprotobuf-c1 libzstd-dev libzstd1 liblz4-dev liblz4-1 \
	libcsv-dev libcsv3 uuid-dev libuuid1 libcurl4-openssl-dev libexpat1-dev libssl-dev \
	libcmocka-dev libcmocka0 libsqlite3-dev libsqlite3-0 sqlite3 libreadline8 libtinfo6 zlib1g
QEMU := qemu-aarch64 -L /usr/aarch64-linux-gnu \
	-E LD_LIBRARY_PATH=$(ARM_LIBRARIES):$(ARM_ROOT)/lib/aarch64-linux-gnu
NATIVE_TRIPLET = $(shell cc -print-multiarch)
# Named after test-dashboard, they let it start first, and then compile while its browser waits.
PORT_NEEDS := $(PROTO_HEADERS) $(VENV)/installed \
	$(if $(filter test-dashboard,$(MAKECMDGOALS)),$(DASHBOARD_TEST_NEEDS))
TEST_PORT = $(MAKE) --no-print-directory --silent test-port WERROR=1 SANITIZE= BUILD=build/ports/$@

.PHONY: test-ports test-arm test-clang test-newest-gcc test-port
test-ports: test-arm test-newest-gcc test-clang

test-arm: $(PORT_NEEDS) build/arm64/unpacked
	+@$(TEST_PORT) CC=aarch64-linux-gnu-gcc CFLAGS='$(PORT_CFLAGS)' \
		CPPFLAGS='-isystem $(ARM_ROOT)/usr/include -isystem $(ARM_ROOT)/usr/include/aarch64-linux-gnu' \
		LDFLAGS=-L$(ARM_LIBRARIES) EMULATOR='$(QEMU)' PORT_SHELL=$(ARM_ROOT)/usr/bin/sqlite3

test-clang: $(PORT_NEEDS)
	+@$(TEST_PORT) CC=clang CFLAGS=-O0

# It is pointed at the system's headers and libraries, in place of conda's own.
test-newest-gcc: $(PORT_NEEDS) build/newest-gcc/installed
	+@$(TEST_PORT) CC='build/newest-gcc/gcc --sysroot=/ -B/usr/lib/$(NATIVE_TRIPLET)' \
		CFLAGS='$(PORT_CFLAGS)' CPPFLAGS='-isystem /usr/include/$(NATIVE_TRIPLET)' \
		LDFLAGS=-L/usr/lib/$(NATIVE_TRIPLET)

PORT_SHELL ?= sqlite3
test-port: $(LIBRARY) $(UNIT_TESTS)
	set -e; for test in $(UNIT_TESTS); do $(EMULATOR) $$test; done
	PORT_SHELL='$(EMULATOR) $(PORT_SHELL)' $(PYTEST) -n 0 tests/ports

build/arm64/unpacked: tests/ports/ports.mk | $(AFTER_DEPS)
	packaging/unpack-debs $(@D) arm64 $(ARM_PACKAGES)
	touch $@

build/newest-gcc/installed: | $(AFTER_DEPS)
	packaging/conda-install $(@D)/conda gcc_impl_linux-$(subst x86_64,64,$(shell uname -m))
	cd $(@D) && ln -sf conda/bin/*-conda-linux-gnu-gcc gcc
	touch $@
