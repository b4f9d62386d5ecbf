# Tests in relay/ need TVM 0.19. All others run on today's TVM, and these on both.
ON_BOTH := tests/operators $(addprefix tests/python/,support library offload frontend compiler serving \
  tools/test_array_files.py tools/test_profile.py tools/test_verify.py cli/test_commands.py cli/test_interruptions.py)

.PHONY: test-current test-relay
test: test-current test-relay

test-current: setup
	$(SIM) --devices 2 -- $(CURRENT)/python -m pytest tests/python tests/operators --ignore tests/python/relay

test-relay: setup
	$(SIM) --devices 2 -- $(RELAY)/python -m pytest tests/python/relay $(ON_BOTH)
