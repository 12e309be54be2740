# `make test-clients`: a small program for each driver, built under build/clients.
# The copies of SQLite that drivers compile are not optimised, which saves minutes.

CLIENTS := build/clients
JARS := org.xerial:sqlite-jdbc:3.55.0.0 com.zaxxer:HikariCP:5.1.0 org.slf4j:slf4j-api:1.7.36

.PHONY: test-clients
test-clients: $(LIBRARY) $(VENV)/installed $(patsubst %,$(CLIENTS)/%/ready,node go java python)
	$(PYTEST) tests/clients

$(CLIENTS)/python/ready: tests/clients/python/requirements.txt | $(VENV)/installed
	rm -rf $(@D)
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile --target $(@D) -r $<
	touch $@

$(CLIENTS)/node/ready: tests/clients/node/package.json | $(AFTER_DEPS)
	rm -rf $(@D) && mkdir -p $(@D) && cp $< $(@D)
	cd $(@D) && MAKEFLAGS= CFLAGS=-O0 CXXFLAGS=-O0 JOBS=2 npm_config_build_from_source=true \
		nice npm install --no-audit --no-fund --prefer-offline --loglevel=error
	touch $@

$(CLIENTS)/java/ready: $(wildcard tests/clients/java/*.java) tests/clients/clients.mk | $(AFTER_DEPS)
	rm -rf $(@D)
	for jar in $(JARS); do \
		mvn --quiet --batch-mode dependency:copy -Dartifact=$$jar -DoutputDirectory=$(@D) || exit; \
	done
	javac -Xlint:all -Werror -cp '$(@D)/*' -d $(@D) $(filter %.java,$^)
	touch $@

$(CLIENTS)/go/ready: $(wildcard tests/clients/go/go.* tests/clients/go/*/*.go) | $(AFTER_DEPS)
	mkdir -p $(@D)
	cd tests/clients/go && nice go build -buildvcs=false -tags libsqlite3 \
		-gcflags='modernc.org/...=-N -l' -o "$(abspath $(@D))/" ./mattn ./modernc ./pool
	touch $@
