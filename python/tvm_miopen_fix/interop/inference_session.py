"""Takes the place of `onnxruntime.InferenceSession`, and runs the model on an AMD GPU."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..control import configure
from ..errors import SetupError
from .ort.description import ModelMetadata, NodeArg
from .ort.gpu_model import GpuModel
from .ort.providers import CPU_PROVIDER, OptionList, ProviderList, Providers


class InferenceSession:
    """Runs an ONNX model as ONNX Runtime's class does. Any number of threads may share it."""

    _gpu: GpuModel | None = None
    _fallback: Any = None  # ONNX Runtime's session, where there is none on the GPU.

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: ProviderList = None,
        provider_options: OptionList = None,
        **kwargs: Any,
    ) -> None:
        """Compiles the model for the GPU, or finds it in the cache, whichever providers are listed.

        Args:
            path_or_bytes: An ONNX file or its bytes, or a library made by `compile_onnx`.
            sess_options: ONNX Runtime's `SessionOptions`. On the GPU only
                `use_deterministic_compute` counts, which turns `deterministic` on for the process.
            providers: Names, or tuples of a name and its options. With "CPUExecutionProvider"
                among them, a model that cannot run on the GPU runs in ONNX Runtime, with one
                warning. "TvmMiopenExecutionProvider" takes the options of `compile_onnx`.
            provider_options: A dict for each name. A GPU provider's `device_id` chooses the GPU.
            **kwargs: For ONNX Runtime, if the model runs there.

        Raises:
            TypeError: The model is neither a path nor bytes, or an option is unknown.
            ValueError: An argument or the file is wrong, or a node is not supported.
            SetupError: There is no GPU, or something else is missing from this machine.
        """
        self._source: Path | bytes
        self._providers: list[str]  # InsightFace reads these two of ONNX Runtime's class.
        self._provider_options: dict[str, dict[str, str]]
        if isinstance(path_or_bytes, str | os.PathLike):
            self._source = Path(os.fsdecode(path_or_bytes)).absolute()
        elif isinstance(path_or_bytes, bytes):
            self._source = path_or_bytes
        else:
            raise TypeError(
                f"The model is a {type(path_or_bytes).__name__}. Give a path or bytes, such as "
                "those of model.SerializeToString()."
            )
        self._sess_options, self._kwargs = sess_options, kwargs
        self._open(Providers.parse(providers, provider_options))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Runs the model once, and waits for it.

        Args:
            output_names: The outputs to return. None or an empty list asks for all.
            input_feed: By name, NumPy arrays, lists, `OrtValue`s or tensors with `__dlpack__`.
            run_options: ONNX Runtime's `RunOptions`. With `terminate` set, the run does not start.

        Returns:
            A NumPy array for each of the names.

        Raises:
            ValueError: A name, type or shape is wrong, or an index is out of range.
            RuntimeError: The model failed, for example for lack of GPU memory.
        """
        if self._gpu is None:
            return list(self._fallback.run(output_names, input_feed, run_options))
        if getattr(run_options, "terminate", False):
            raise RuntimeError("The run did not start, since run_options.terminate is set.")
        return self._gpu.run(output_names, input_feed)

    def get_inputs(self) -> list[NodeArg]:
        """Returns the `name`, `type` and `shape` of each input that a request must have."""
        return list(self._gpu.description.inputs if self._gpu else self._fallback.get_inputs())

    def get_outputs(self) -> list[NodeArg]:
        """Returns the `name`, `type` and `shape` of each output."""
        return list(self._gpu.description.outputs if self._gpu else self._fallback.get_outputs())

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Returns the inputs that have a default. Feeding one compiles the model once more."""
        if self._gpu is None:
            return list(self._fallback.get_overridable_initializers())
        return list(self._gpu.description.overridable_initializers)

    def get_modelmeta(self) -> ModelMetadata:
        """Returns what the model says about itself, such as its `custom_metadata_map`."""
        metadata: ModelMetadata = (
            self._gpu.description.metadata if self._gpu else self._fallback.get_modelmeta()
        )
        return metadata

    def get_providers(self) -> list[str]:
        """Returns the providers in use. On the GPU, the first is "TvmMiopenExecutionProvider"."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """Returns the options of each provider in use."""
        return self._provider_options

    def get_session_options(self) -> Any:
        """Returns the `sess_options` that were given, or else ONNX Runtime's defaults."""
        if self._sess_options is None:
            import onnxruntime

            return onnxruntime.SessionOptions()
        return self._sess_options

    def set_providers(
        self, providers: ProviderList = None, provider_options: OptionList = None
    ) -> None:
        """Opens the model again with these providers, which are as in the constructor."""
        self._open(Providers.parse(providers, provider_options))

    def disable_fallback(self) -> None:
        """Keeps ONNX Runtime from changing providers when a run fails. The GPU never does so."""
        if self._fallback is not None:
            self._fallback.disable_fallback()

    def enable_fallback(self) -> None:
        """Undoes `disable_fallback`."""
        if self._fallback is not None:
            self._fallback.enable_fallback()

    def __getattr__(self, name: str) -> Any:
        if self._fallback is not None:
            return getattr(self._fallback, name)
        raise AttributeError(
            f"tvm_miopen_fix.InferenceSession has no {name!r}. Of ONNX Runtime's ways to run a "
            "model it has only run(); for tensors that stay on the GPU, use tvm_miopen_fix.Session."
        )

    def __getstate__(self) -> NoReturn:
        raise TypeError("An InferenceSession cannot be pickled. Open one in each process.")

    def _open(self, providers: Providers) -> None:
        try:
            self._gpu, self._fallback = GpuModel(self._source, providers, self._sess_options), None
        except Exception as error:  # Whatever the cause, the caller has allowed the CPU.
            if CPU_PROVIDER not in providers.listed:
                raise
            self._gpu, self._fallback = None, self._fall_back(providers, error)
            self._provider_options = self._fallback.get_provider_options()
            self._providers = self._fallback.get_providers()
            return
        if getattr(self._sess_options, "use_deterministic_compute", False):
            configure(deterministic=True)
        self._provider_options = providers.in_use()
        self._providers = list(self._provider_options)

    def _fall_back(self, providers: Providers, cause: Exception) -> Any:
        try:
            import onnxruntime

            # A program may have put this class under the usual name.
            from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession as Real
        except ImportError:
            raise SetupError(
                f"{cause}\nTo fall back on {CPU_PROVIDER}, run `pip install onnxruntime`."
            ) from cause
        # It warns of each provider that it lacks, and raises its own errors for a damaged file.
        available = onnxruntime.get_available_providers()
        usable = [pair for pair in providers.listed.items() if pair[0] in available]
        session = Real(self._source, self._sess_options, usable, **self._kwargs)
        name = self._source if isinstance(self._source, Path) else "The model"
        warnings.warn(
            f"{name} cannot run on the GPU with tvm-miopen-fix, so it runs in ONNX Runtime on "
            f"{session.get_providers()[0]}. {cause}",
            RuntimeWarning,
            stacklevel=4,
        )
        return session
