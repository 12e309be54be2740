# `make test-packages`: each package, installed outside the checkout, queries a table and flushes.

.PHONY: test-packages
test-packages: deb wheel npm $(VENV)/installed build/clients/node/ready
	$(PYTEST) tests/packages
