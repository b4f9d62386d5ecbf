"""What a caller's list of execution providers means here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...compiler.cache.libraries import checked_options

OWN_PROVIDER = "TvmMiopenExecutionProvider"
CPU_PROVIDER = "CPUExecutionProvider"
# The `device_id` of any other provider counts devices of another kind.
_GPU_PROVIDERS = (
    OWN_PROVIDER,
    "MIGraphXExecutionProvider",
    "ROCMExecutionProvider",
    "CUDAExecutionProvider",
    "TensorrtExecutionProvider",
)
_SWITCH = {"1": True, "true": True, "0": False, "false": False}

ProviderList = Sequence[str | tuple[str, dict[Any, Any]]] | None
OptionList = Sequence[dict[Any, Any]] | None


@dataclass(frozen=True)
class Providers:
    """The caller's choice, checked."""

    listed: Mapping[str, dict[Any, Any]]  # The options of each, in the caller's order.
    device: int
    compile_options: Mapping[str, Any]

    @classmethod
    def parse(cls, providers: ProviderList, provider_options: OptionList) -> "Providers":
        """Takes both of the forms that ONNX Runtime takes, and a name without a list."""
        listed: dict[str, dict[Any, Any]] = {}
        for name, options in _pairs(providers, provider_options):
            listed.setdefault(name, dict(options))
        return cls(listed, _device(listed), _compile_options(listed.get(OWN_PROVIDER, {})))

    def in_use(self) -> dict[str, dict[str, str]]:
        """Returns the providers of a session on the GPU, with their options as text."""
        own = {"device_id": self.device, **self.compile_options}
        used = {OWN_PROVIDER: {name: str(value) for name, value in own.items()}}
        return used | ({CPU_PROVIDER: {}} if CPU_PROVIDER in self.listed else {})


def _pairs(providers: ProviderList, options: OptionList) -> list[tuple[str, dict[Any, Any]]]:
    if providers is None:
        return []
    if isinstance(providers, str):  # ONNX Runtime complains, but then runs the model.
        providers = [providers]
    if not isinstance(providers, Sequence):
        raise ValueError(
            f"providers is {providers!r}, but must be a list, as in [{CPU_PROVIDER!r}]."
        )
    pairs: list[Any]
    if options is None:
        pairs = [(each, {}) if isinstance(each, str) else each for each in providers]
    elif isinstance(options, Sequence) and len(options) == len(providers):
        pairs = list(zip(providers, options, strict=True))
    else:
        raise ValueError("provider_options must be a list with one dict for each of the providers.")
    for pair in pairs:
        is_pair = isinstance(pair, tuple) and len(pair) == 2
        if not (is_pair and isinstance(pair[0], str) and isinstance(pair[1], dict)):
            raise ValueError(
                f"{pair!r} is not a provider with its options. Give names and provider_options, or "
                "(name, dict) tuples in providers."
            )
    return pairs


def _device(listed: Mapping[str, dict[Any, Any]]) -> int:
    given = (options.get("device_id") for name, options in listed.items() if name in _GPU_PROVIDERS)
    device = str(next((each for each in given if each is not None), 0))
    if not device.isdecimal():
        raise ValueError(f"device_id is {device!r}, but must be the number of a GPU, from 0.")
    return int(device)


def _compile_options(given: Mapping[str, Any]) -> dict[str, Any]:
    options = {name: value for name, value in given.items() if name != "device_id"}
    if isinstance(text := options.get("fp16"), str):  # ONNX Runtime's options are often text.
        if text.lower() not in _SWITCH:
            raise ValueError(f"fp16 is {text!r}, but must be True or False.")
        options["fp16"] = _SWITCH[text.lower()]
    checked_options(options)
    return options
