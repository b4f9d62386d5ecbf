"""Arrays in files, keyed by ONNX names."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import ml_dtypes
import numpy as np

from ..library.signature import TensorSpec, check_inputs
from ..support.arrays import Array
from ..support.files import NPY_MAGIC, ZIP_MAGIC, replacing, require_kind
from .tensor_files import is_tensor_file, read_tensor, tensor_files_in


def read_inputs(path: Path | Sequence[Path], specs: Sequence[TensorSpec]) -> dict[str, Array]:
    """From .npz files, ONNX's .pb tensors, or a folder of those. For a model with one input, also
    from a file with one unnamed array."""
    arrays: dict[str, Array] = {}
    for given in [path] if isinstance(path, Path) else path:
        for file in (tensor_files_in(given) if given.is_dir() else []) or [given]:
            for name, array in _read_file(file, specs).items():
                if arrays.setdefault(name, array) is not array:
                    raise ValueError(f"Input {name!r} is given twice, the second time in {file}.")
    for spec in specs:
        # NumPy's files have no bfloat16: it is saved as two bytes of no type.
        if spec.dtype == "bfloat16" and spec.name in arrays and arrays[spec.name].dtype == "V2":
            arrays[spec.name] = arrays[spec.name].view(ml_dtypes.bfloat16)
    check_inputs(specs, arrays)
    return arrays


def _read_file(path: Path, specs: Sequence[TensorSpec]) -> dict[str, Array]:
    if is_tensor_file(path):
        return dict([read_tensor(path, specs)])
    require_kind(path, "a NumPy .npz or .npy file, or an ONNX .pb tensor", ZIP_MAGIC, NPY_MAGIC)
    arrays = _read_arrays(path)
    if list(arrays) == ["arr_0"] and len(specs) == 1:  # NumPy's name for an unnamed array.
        return {specs[0].name: arrays["arr_0"]}
    return arrays


def _read_arrays(path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            arrays = {"arr_0": content} if isinstance(content, np.ndarray) else dict(content)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "pickle" in str(error):
            raise ValueError(
                f"{path} holds Python objects, not arrays of numbers. "
                "Save it with numpy.savez(path, **{name: array})."
            ) from error
        raise ValueError(f"{path} is cut short or damaged ({error}). Save it again.") from error
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise ValueError(f"{path} is a zip archive, but not one written by numpy.savez.")
    return arrays


def write_outputs(path: Path, arrays: Mapping[str, Array]) -> None:
    # numpy.savez would add a suffix, and takes an array called "file" for its own argument.
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype("float32") if array.dtype == "bfloat16" else array)


def sample_inputs(
    specs: Sequence[TensorSpec], shapes: Mapping[str, Sequence[int]]
) -> dict[str, Array]:
    """Random reals, since a GPU is faster on zeros; zeros for integers, which may be indices."""
    random = np.random.default_rng(0)
    return {
        spec.name: np.asarray(random.random(shapes[spec.name])).astype(spec.dtype)
        if "float" in spec.dtype
        else np.zeros(shapes[spec.name], spec.dtype)
        for spec in specs
    }
