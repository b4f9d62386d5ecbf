# Whole networks on both TVM generations. `make test-networks NETWORKS="vgg16 unet"` runs some.
NETWORKS ?=
network_tests = $(or $(foreach name,$1,'tests/networks/test_networks.py::test_network[$(name)]'),tests/networks)

define test_networks
$(SIM) -- $(CURRENT)/python -m pytest --quiet --capture no $(call network_tests,$1)
$(SIM) -- $(RELAY)/python -m pytest --quiet --capture no $(call network_tests,$1)
endef

.PHONY: test-networks test-small-networks
test: test-small-networks

test-networks: setup
	$(call test_networks,$(NETWORKS))

test-small-networks: setup
	$(call test_networks,squeezenet_v1_1 mobilenet)
