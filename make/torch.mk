# The PyTorch back end, with a real PyTorch. It lies outside .venv, since TVM imports it wherever
# it is installed, which would slow down every other test.
build/torch.stamp: requirements/torch.txt | .venv/packages.stamp
	rm -rf build/torch
	$(CURRENT)/pip install --quiet --no-deps --no-compile --target build/torch -r $<
	touch $@

.PHONY: test-torch
test-all: test-torch

test-torch: private export PYTHONPATH = $(CURDIR)/build/torch
test-torch: compile-tools build/torch.stamp
	$(PYTEST) tests/pytorch
