# `make test-packages`: each package, installed outside the checkout, queries, writes and maintains.

.PHONY: test-packages
test-packages: deb wheel npm $(VENV)/installed build/clients/node/ready
	$(PYTEST) tests/packages
