"""Pretrained transformers from Hugging Face, against ONNX Runtime, on inputs of their own kind.

Each is compiled with no --shape. `make test-transformers` exports them first.
"""

import functools
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from scipy import signal

from networks.imagenet import photograph
from support.relax_models import counted
from tvm_miopen_fix import Session, compile_onnx
from tvm_miopen_fix.cli import main

FOLDER = Path(__file__).parents[2] / "build" / "real-models" / "transformers"
MINILMS = [
    "minilm",
    *(f"minilm_{x}" for x in ("optimum", "session", "fused", "multi_head", "int4")),
]
DYNAMICALLY_QUANTIZED = [f"minilm_{x}" for x in ("int8", "int8_session", "fused_int8")]
MODELS = ["dinov2", "dinov2_torchscript", "detr", "whisper", *MINILMS, *DYNAMICALLY_QUANTIZED]
COCO_CAT = 17


def sentences():
    """The tokens of "The cat sat on the mat." and, padded, of "Hello world"."""
    ids = np.int64(
        [[101, 1996, 4937, 2938, 2006, 1996, 13523, 1012, 102], [101, 7592, 2088, 102, *[0] * 5]]
    )
    return {"input_ids": ids, "attention_mask": np.int64(ids > 0), "token_type_ids": ids * 0}


def speech():
    """Piper's "hello" at 16 kHz, in the 30 seconds of log-mel spectrogram that Whisper takes."""
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    phonemes = np.int64([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
    request = {"input": phonemes, "input_lengths": [phonemes.size], "scales": np.float32([0, 1, 0])}
    piper = onnxruntime.InferenceSession(hf_hub_download("rhasspy/piper-voices", voice))
    sound = signal.resample_poly(piper.run(None, request)[0].ravel(), 16000, 22050)
    padded = np.pad(sound, (200, 30 * 16000 - len(sound)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:3000]
    power = np.abs(np.fft.rfft(frames * signal.get_window("hann", 400))) ** 2
    levels = np.log10(np.maximum(power @ np.load(FOLDER / "whisper_mel_filters.npy"), 1e-10))
    features = np.maximum(levels, levels.max() - 8) / 4 + 1
    return {"input_features": np.ascontiguousarray(features.T[None], np.float32)}


@functools.cache
def request_for(name):
    """The smallest that the model takes, or on which it still does its job."""
    return {
        "detr": lambda: {"pixel_values": photograph("chelsea", 128)[:, :, 16:112].copy()},
        "dinov2": lambda: {"pixel_values": photograph("chelsea", 224)},
        "minilm": sentences,
        "whisper": speech,
    }[name.partition("_")[0]]()


def expected(name):
    options = onnxruntime.SessionOptions()
    # Or its products of signed weights saturate on processors without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(FOLDER / f"{name}.onnx", options).run(
        None, request_for(name)
    )


@pytest.mark.parametrize("name", MODELS)
def test_matches_onnx_runtime(name, tmp_path):
    compiled = compile_onnx(FOLDER / f"{name}.onnx", tmp_path / "model.so")
    assert not any(spec.is_static for spec in compiled.manifest.inputs)
    with Session(tmp_path / "model.so") as session:
        results = session.run(request_for(name))
    # One activation that rounds to the next level moves many in the layers after it.
    tolerance = 5e-2 if name in DYNAMICALLY_QUANTIZED else 1e-4
    for actual, wanted in zip(results.values(), expected(name), strict=True):
        bound = tolerance * np.abs(wanted).max()
        np.testing.assert_allclose(actual, wanted, atol=bound, strict=True)


@pytest.mark.parametrize("name", MODELS)
def test_passes_verify_in_float16(name, tmp_path):
    model, library, inputs = map(
        str, (FOLDER / f"{name}.onnx", tmp_path / "m.so", tmp_path / "x.npz")
    )
    np.savez(inputs, **request_for(name))
    assert main(["compile", model, "-o", library, "--fp16"]) == 0
    assert main(["verify", model, library, "--inputs", inputs]) == 0


@pytest.mark.parametrize(
    ("name", "fp16"), [("dinov2", False), ("dinov2", True), ("dinov2_torchscript", False)]
)
def test_launches_with_a_symbolic_batch(name, fp16, tmp_path):
    compile_onnx(FOLDER / f"{name}.onnx", tmp_path / "model.so", fp16=fp16, kernels="own")
    results = {}
    with Session(tmp_path / "model.so", replay=False) as session:
        launches = counted("launches", lambda: results.update(session.run(request_for(name))))
    print(f"\n{name}: {launches} launches")
    (actual,), (wanted,) = results.values(), expected(name)
    assert np.linalg.norm(actual - wanted) <= (2e-2 if fp16 else 1e-4) * np.linalg.norm(wanted)
    assert launches <= 110


def test_the_exported_detr_finds_the_cat():
    """Its backbone's weights were renamed for the export."""
    logits, _ = expected("detr")
    assert COCO_CAT in logits[0].argmax(-1)
