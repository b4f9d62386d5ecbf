"""Arrays in files, keyed by ONNX names."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import ml_dtypes
import numpy as np

from ..library.signature import TensorSpec, check_inputs, check_names
from ..support.arrays import Array
from ..support.files import NPY_MAGIC, ZIP_MAGIC, replacing, require_kind
from .numpy_files import read_npy, read_npz
from .tensor_files import is_tensor_file, read_tensor, tensor_files_in


def read_inputs(path: Path | Sequence[Path], specs: Sequence[TensorSpec]) -> dict[str, Array]:
    """Reads .npz and .npy files, ONNX's .pb tensors, or a folder of those.

    An array without a name goes to the input that its file is named after. The others go to the
    remaining inputs, in order.
    """
    arrays: dict[str, Array] = {}
    unnamed: list[tuple[Path, Array]] = []
    for given in [path] if isinstance(path, Path) else path:
        for file in (tensor_files_in(given) if given.is_dir() else []) or [given]:
            for name, array in _read_file(file, specs):
                if name is None:
                    unnamed.append((file, array))
                elif arrays.setdefault(name, array) is not array:
                    raise ValueError(f"Input {name!r} is given twice, the second time in {file}.")
    check_names(specs, arrays)
    arrays |= _in_order(unnamed, [spec for spec in specs if spec.name not in arrays])
    for spec in specs:
        # NumPy's files have no bfloat16: it is saved as two bytes of no type.
        if spec.dtype == "bfloat16" and spec.name in arrays and arrays[spec.name].dtype == "V2":
            arrays[spec.name] = arrays[spec.name].view(ml_dtypes.bfloat16)
    check_inputs(specs, arrays)
    return arrays


def _read_file(path: Path, specs: Sequence[TensorSpec]) -> list[tuple[str | None, Array]]:
    if is_tensor_file(path):
        return [read_tensor(path, specs)]
    wanted = "a NumPy .npz or .npy file, or an ONNX .pb tensor"
    is_archive = require_kind(path, wanted, ZIP_MAGIC, NPY_MAGIC).startswith(ZIP_MAGIC)
    arrays = read_npz(path) if is_archive else {"arr_0": read_npy(path)}
    is_named = list(arrays) != [f"arr_{k}" for k in range(len(arrays))]  # As numpy.savez counts.
    if is_named or (is_archive and arrays.keys() <= {spec.name for spec in specs}):
        return list(arrays.items())
    name = _input_named_by(path, specs) if len(arrays) == 1 else None
    return [(name, array) for array in arrays.values()]


def _input_named_by(path: Path, specs: Sequence[TensorSpec]) -> str | None:
    """A file's name cannot hold every character of an input's, and people change the case."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]+", "", name).lower()

    exact = [spec.name for spec in specs if spec.name == path.stem]
    names = exact or [spec.name for spec in specs if plain(spec.name) == plain(path.stem)]
    return names[0] if len(names) == 1 else None


def _in_order(
    unnamed: Sequence[tuple[Path, Array]], specs: Sequence[TensorSpec]
) -> dict[str, Array]:
    if unnamed and len(unnamed) != len(specs):
        files = ", ".join(dict.fromkeys(str(file) for file, _ in unnamed))
        raise ValueError(
            f"Cannot tell which inputs the arrays in {files} are for: there are {len(unnamed)}, "
            f"and the inputs left are {', '.join(map(str, specs)) or 'none'}. Give one .npy file "
            "for each input, named after it or in the model's order."
        )
    return {spec.name: array for spec, (_, array) in zip(specs, unnamed, strict=False)}


def require_room_for(path: Path, outputs: Sequence[TensorSpec]) -> None:
    """Fails before the model runs if a file of this name cannot hold the outputs."""
    if _is_npy(path) and len(outputs) != 1:
        raise ValueError(
            f"{path} can hold one array, but the model gives {', '.join(map(str, outputs))}. "
            f"Write them to {path.with_suffix('.npz')}."
        )


def write_outputs(path: Path, arrays: Mapping[str, Array]) -> None:
    """Writes an .npy file if the name ends so, and else an .npz archive."""
    with replacing(path) as draft, draft.open("wb") as file:
        if _is_npy(path):
            _write_array(file, *arrays.values())
            return
        # numpy.savez takes an array called "file" for its own argument.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    _write_array(member, array)


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _write_array(file: IO[bytes], array: Array) -> None:
    np.save(file, array.astype("float32") if array.dtype == "bfloat16" else array)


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
