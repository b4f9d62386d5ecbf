"""Small ONNX models with attention, and a comparison of them with ONNX Runtime."""

import numpy as np
import onnxruntime

from support.onnx_models import parse_model, random_array
from support.relax_models import counted
from tvm_miopen_fix import Session, compile_onnx

PLAIN = "kt = Transpose<perm = [0, 1, 3, 2]>(k) s = MatMul(q, kt) p = Softmax(s) y = MatMul(p, v)"
CONSTANTS = {
    **{name: np.float32(x) for name, x in [("zero", 0), ("one", 1), ("half", 0.5), ("four", 4)]},
    **{"lowest": np.finfo("float32").min, "hidden": np.float32(-np.inf)},
}


def model_of(inputs, body, outputs="float[] y", opset=17, **constants):
    used = {name: array for name, array in CONSTANTS.items() if name in body}
    return parse_model(f"({inputs}) => ({outputs}) {{ {body} }}", opset, 10, **used, **constants)


def heads(batch=2, queries=37, keys=70, depth=16, count=2, dtype="float32"):
    shapes = {"q": queries, "k": keys, "v": keys}
    return {
        name: random_array(batch, count, length, depth, seed=k).astype(dtype)
        for k, (name, length) in enumerate(shapes.items())
    }


def compare(model, requests, folder, tolerance=1e-5, **options):
    """Returns the attention in the compile report, and the launches of the last request."""
    compiled = compile_onnx(model, folder / "model.so", **options)
    theirs = onnxruntime.InferenceSession(model.SerializeToString())
    with Session(folder / "model.so", replay=False) as session:
        for request in requests:
            for actual, wanted in zip(
                session.run(request).values(), theirs.run(None, request), strict=True
            ):
                scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                np.testing.assert_allclose(actual, wanted, atol=tolerance * scale, strict=True)
        launches = counted("launches", lambda: session.run(requests[-1]))
    return [d for d in compiled.decisions if d.operator == "attention"], launches
