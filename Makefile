# `make` builds the library. The other targets live in the .mk files that are included at the end,
# each beside what it builds.

VERSION := $(shell cat VERSION)
BUILD ?= build
S3 ?= 1
CFLAGS ?= -O2 -g
# A list for -fsanitize. Use it with a BUILD of its own, such as build/asan.
SANITIZE ?=
WERROR ?= $(if $(CI),1)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules

ifeq ($(shell uname -s),Darwin)
SUFFIX := dylib
SHARED := -dynamiclib -Wl,-dead_strip
BREW := $(shell brew --prefix 2>/dev/null)
PLATFORM_FLAGS := -D_DARWIN_C_SOURCE \
	$(patsubst %,-isystem $(BREW)/%include,opt/sqlite/ opt/util-linux/ ./)
# The uuid routines of macOS lack name-based ids.
PLATFORM_LIBS := -L$(BREW)/opt/util-linux/lib -luuid
LDFLAGS += -L$(BREW)/lib -Wl,-headerpad_max_install_names
# Apple's own shell cannot load extensions.
export PATH := $(BREW)/opt/sqlite/bin:$(PATH)
else
SUFFIX := so
# nodelete: HTTP connections are shared by the process, and outlive the database that loaded us.
SHARED := -shared -Wl,--gc-sections,--as-needed,--exclude-libs,ALL,-z,relro,-z,now,-z,nodelete
PLATFORM_FLAGS := -D_GNU_SOURCE
PLATFORM_LIBS := -luuid -ldl
endif

LIBRARY := $(BUILD)/lance.$(SUFFIX)
VENV := build/venv
PYTHON := $(VENV)/bin/python

# With `deps` among the goals, everything else waits for it, under -j too.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wformat=2 -Wno-missing-field-initializers $(if $(WERROR),-Werror)
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
PREPROCESS := -std=c11 $(PLATFORM_FLAGS) -Iext -Itests -isystem build/proto \
	-DLANCE_SQLITE_VERSION='"$(VERSION)"' -DLANCE_SQLITE_S3=$(S3) $(CPPFLAGS)
COMPILE = $(CC) $(PREPROCESS) -fPIC -fvisibility=hidden -ffunction-sections -fdata-sections \
	$(SANITIZER_FLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS)
LIBS ?= -lprotobuf-c -lzstd -llz4 -lcsv $(PLATFORM_LIBS) -lm -pthread

PROTOS := $(wildcard proto/*.proto)
PROTO_HEADERS := $(PROTOS:proto/%.proto=build/proto/%.pb-c.h)
SOURCES := $(sort $(shell find ext -name '*.c'))
ifeq ($(S3),0)
SOURCES := $(filter-out $(foreach folder,http bucket s3 azure gcs,ext/store/$(folder)/%),$(SOURCES))
endif
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o) $(PROTOS:proto/%.proto=$(BUILD)/obj/proto/%.o)
# The layers that do not know SQLite.
CORE_OBJECTS := $(filter-out $(BUILD)/obj/ext/sqlite/% $(BUILD)/obj/ext/lance.o,$(OBJECTS))

.PHONY: all clean FORCE
all: $(LIBRARY)

$(LIBRARY): $(OBJECTS)
	@echo "LINK $@"
	@$(LINK) $(SHARED) -o $@ $^ $(LIBS)

build/proto/%.pb-c.c build/proto/%.pb-c.h: proto/%.proto | $(AFTER_DEPS)
	@mkdir -p $(@D)
	protoc-c --proto_path=proto --c_out=$(@D) $<

# Changes when the flags do, so that `make S3=0` after `make` rebuilds.
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo $(COMPILE) | cmp -s - $@ || echo $(COMPILE) > $@

$(BUILD)/obj/proto/%.o: build/proto/%.pb-c.c $(PROTO_HEADERS) $(BUILD)/flags
	@mkdir -p $(@D)
	@$(COMPILE) -c -o $@ $<

$(BUILD)/obj/%.o: %.c $(PROTO_HEADERS) $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(WARNINGS) -c -o $@ $<

clean:
	rm -rf build

# Each part may use the variables of those before it. A source package has no tests.
PARTS := packaging/deps.mk tests/tests.mk tests/store/store.mk tests/host/host.mk \
	tests/host/newest_sqlite.mk tests/fuzz/fuzz.mk tests/bench/bench.mk tests/lint.mk \
	packaging/packages.mk packaging/dashboard.mk tests/clients/clients.mk \
	tests/dashboard/dashboard.mk tests/packages/packages.mk tests/upgrade/upgrade.mk \
	tests/ports/ports.mk tests/alerts/alerts.mk
include $(wildcard $(PARTS))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
