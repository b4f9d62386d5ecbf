# The TVM in .venv-relay cannot generate AMD code, so only today's TVM uses a GPU that is there.
HAS_GPU := $(CURRENT)/python -c \
  'from tvm_miopen_fix.rocm.architectures import device_architecture as find; raise SystemExit(not find())'

.PHONY: demo-relax demo-relay
demo: demo-relax demo-relay

demo-relax: setup
	@if $(HAS_GPU); then \
	  echo "== Relax, on this machine's AMD GPU"; \
	  $(CURRENT)/tvm-miopen setup && $(CURRENT)/python examples/relax_demo.py; \
	else \
	  echo "== Relax, on the simulated GPU: this machine has no AMD GPU"; \
	  $(SIM) -- $(CURRENT)/python examples/relax_demo.py; \
	fi

demo-relay: setup
	@echo "== Relay, on the simulated GPU"
	@$(SIM) -- $(RELAY)/python examples/relay_demo.py
