# `make install`, `make uninstall`, `make static`, and the packages, which go to build/dist:
# `make deb`, `make wheel` and `make npm`.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
OBJCOPY ?= objcopy

STATIC_LIBRARY := $(BUILD)/libsqlite_lance.a
HEADER := $(BUILD)/sqlite-lance.h
INSTALLED_SQL := dashboard.sql snapshot.sql metrics.sql alerts.yml
DIST := build/dist

.PHONY: static install uninstall bundle deb wheel npm npm-files

static: $(STATIC_LIBRARY) $(HEADER)

# One object in which only the entry point is global, so that no name of ours meets a program's.
# Apple's linker localises hidden symbols by itself.
$(STATIC_LIBRARY): $(OBJECTS)
	@$(CC) -r -nostdlib -o $(BUILD)/sqlite_lance.o $^
	$(if $(filter so,$(SUFFIX)),$(OBJCOPY) --localize-hidden $(BUILD)/sqlite_lance.o)
	@rm -f $@
	$(AR) rcs $@ $(BUILD)/sqlite_lance.o

$(HEADER): packaging/static/sqlite-lance.h.in VERSION
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

install: $(LIBRARY) static
	mkdir -p "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(DESTDIR)$(INCLUDEDIR)" \
		"$(DESTDIR)$(DATADIR)/sqlite-lance"
	install -m 644 $(LIBRARY) $(STATIC_LIBRARY) "$(DESTDIR)$(LIBDIR)"
	install -m 644 $(HEADER) "$(DESTDIR)$(INCLUDEDIR)"
	install -m 644 $(INSTALLED_SQL:%=sql/%) "$(DESTDIR)$(DATADIR)/sqlite-lance"
	sed -e 's|@VERSION@|$(VERSION)|' -e 's|@LIBS@|$(LIBS)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
		-e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' packaging/static/sqlite-lance.pc.in \
		> "$(DESTDIR)$(LIBDIR)/pkgconfig/sqlite-lance.pc"
	chmod 644 "$(DESTDIR)$(LIBDIR)/pkgconfig/sqlite-lance.pc"

uninstall:
	rm -f "$(DESTDIR)$(LIBDIR)/$(notdir $(LIBRARY))" \
		"$(DESTDIR)$(LIBDIR)/$(notdir $(STATIC_LIBRARY))" \
		"$(DESTDIR)$(LIBDIR)/pkgconfig/sqlite-lance.pc" \
		"$(DESTDIR)$(INCLUDEDIR)/$(notdir $(HEADER))" \
		$(INSTALLED_SQL:%="$(DESTDIR)$(DATADIR)/sqlite-lance/%")
	rmdir "$(DESTDIR)$(DATADIR)/sqlite-lance" 2>/dev/null || true

# The multiarch directory is on the loader's path, so that plain `.load lance` works.
deb: $(LIBRARY) static
	rm -rf build/deb
	$(MAKE) --no-print-directory install DESTDIR=build/deb/debian/sqlite-lance PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture --query DEB_HOST_MULTIARCH)
	packaging/debian/build-deb build/deb $(VERSION) $(DIST)

# What the wheel and the npm package carry: the library, those it links, and their licences.
bundle: build/bundle/$(notdir $(LIBRARY))
build/bundle/$(notdir $(LIBRARY)): $(LIBRARY) packaging/bundle-libraries
	packaging/bundle-libraries $< $(@D)

wheel: bundle $(VENV)/installed
	rm -f $(DIST)/*.whl
	$(PYTHON) -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir $(DIST) .

npm: bundle
	@mkdir -p $(DIST)
	rm -f $(DIST)/*.tgz
	npm pack --silent --pack-destination $(DIST)

# npm's `prepare` script. package.json cannot refer to VERSION, so it is brought into step here.
npm-files: bundle
	rm -rf build/npm
	cp -R build/bundle build/npm
	cp packaging/npm/* build/npm
	grep -qF '"version": "$(VERSION)"' package.json || npm pkg set version=$(VERSION)
