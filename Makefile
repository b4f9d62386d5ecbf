# `make demo` and `make test` set everything up themselves. Each file in make/ adds to a target.
PYTHON ?= python3
export TOPHUB_LOCATION := NONE

CURRENT := .venv/bin
RELAY := .venv-relay/bin
SIM := $(CURRENT)/tvm-miopen sim
OLDER_TVMS := 0.25 0.26

ifneq ($(filter test test-all,$(MAKECMDGOALS)),)
MAKEFLAGS += --jobs=$(shell nproc) --output-sync=target
endif

.DEFAULT_GOAL := setup
.DELETE_ON_ERROR:
.PHONY: setup demo test test-all bench clean

include $(sort $(wildcard make/*.mk))

clean:
	rm -rf build .venv .venv-relay
