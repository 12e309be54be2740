# `make test-alerts`: the metrics and alert rules under Debian's Prometheus, on loopback.

.PHONY: test-alerts
test-alerts: $(LIBRARY) $(VENV)/installed build/datasette/installed build/prometheus/unpacked
	$(PYTEST) -n 0 tests/alerts

# Installing the package would start a server that listens on every interface.
build/prometheus/unpacked: | $(AFTER_DEPS)
	packaging/unpack-debs $(@D) $$(dpkg --print-architecture) prometheus
	touch $@
