# Sessions from C++, and the replay of a whole ResNet-50.
.PHONY: test-cpp test-replay
test: test-cpp

test-cpp: setup
	$(SIM) -- $(CURRENT)/python -m pytest tests/cpp

test-replay: setup
	$(SIM) -- $(CURRENT)/python -m pytest tests/replay
