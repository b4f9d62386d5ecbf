# Tests in relay/ need TVM 0.19. All others run on today's TVM, and these on both.
ON_BOTH := $(addprefix tests/python/,both deploy frontend operators)

.PHONY: test-current test-relay
test: test-current test-relay

test-current: setup
	$(SIM) --devices 2 -- $(CURRENT)/python -m pytest tests/python --ignore tests/python/relay

test-relay: setup
	$(SIM) --devices 2 -- $(RELAY)/python -m pytest tests/python/relay $(ON_BOTH)
