# The long runs of the operator tests. `make test test-all` has a part of each.
.PHONY: test-operators test-node-cases test-random-long

NODE_TESTS := tests/python/frontend/test_onnx_node_cases.py

test-operators: setup
	OPERATOR_VARIANTS=all $(SIM) -- $(CURRENT)/python -m pytest tests/operators
	OPERATOR_VARIANTS=all $(SIM) -- $(RELAY)/python -m pytest tests/operators

test-node-cases: setup
	NODE_CASES=all $(SIM) -- $(CURRENT)/python -m pytest -rP $(NODE_TESTS)
	NODE_CASES=all $(SIM) -- $(RELAY)/python -m pytest -rP $(NODE_TESTS)

test-random-long: setup
	RANDOM_GRAPHS=0:1000 $(SIM) -- $(CURRENT)/python -m pytest tests/random_graphs
	RANDOM_GRAPHS=0:500 $(SIM) -- $(RELAY)/python -m pytest tests/random_graphs
