# Installs the product as users do, outside the checkout, and runs two whole networks with it.
.PHONY: test-install
test-all: test-install

test-install: compile-tools
	$(SIM) -- $(CURRENT)/python -m pytest tests/install
