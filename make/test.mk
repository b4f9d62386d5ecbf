# Tests in relay/ need TVM 0.19, those in both/ run on each generation, all others on today's TVM.
.PHONY: test-current test-relay
test: test-current test-relay

test-current: setup
	$(SIM) --devices 2 -- $(CURRENT)/python -m pytest tests/python --ignore tests/python/relay

test-relay: setup
	$(SIM) --devices 2 -- $(RELAY)/python -m pytest tests/python/relay tests/python/both
