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


def tokens(rows):
    ids = np.int64(rows)
    return {"input_ids": ids, "attention_mask": np.int64(ids > 0), "token_type_ids": ids * 0}


def sentences():
    """Returns "The cat sat on the mat." and, padded, "Hello world"."""
    cat = [101, 1996, 4937, 2938, 2006, 1996, 13523, 1012, 102]
    return tokens([cat, [101, 7592, 2088, 102, *[0] * 5]])


def speech():
    """Piper's "hello" at 16 kHz, in the 30 seconds of log-mel spectrogram that Whisper takes."""
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    phonemes = np.int64([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
    request = {"input": phonemes, "input_lengths": [phonemes.size], "scales": np.float32([0, 1, 0])}
    piper = onnxruntime.InferenceSession(hf_hub_download("rhasspy/piper-voices", voice))
    sound = signal.resample_poly(piper.run(None, request)[0].ravel(), 16000, 22050)
    padded = np.pad(sound, (200, 30 * 16000 + 200 - len(sound)))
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


def reference(name):
    options = onnxruntime.SessionOptions()
    # Or its products of signed weights saturate on processors without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(FOLDER / f"{name}.onnx", options)


def expected(name):
    return reference(name).run(None, request_for(name))


def rms_error(actual, wanted):
    return np.linalg.norm(actual - wanted) / np.linalg.norm(wanted)


def loaded(name, folder, **options):
    compiled = compile_onnx(FOLDER / f"{name}.onnx", folder / "model.so", **options)
    assert not any(spec.is_static for spec in compiled.manifest.inputs)
    return Session(folder / "model.so", replay=False)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in DYNAMICALLY_QUANTIZED])
def test_matches_onnx_runtime(name, tmp_path):
    with loaded(name, tmp_path) as session:
        results = session.run(request_for(name))
    # At one of Whisper's values, PyTorch in float32 is 1e-4 of the largest from ONNX Runtime too.
    tolerance = 3e-4 if name == "whisper" else 1e-4
    for actual, wanted in zip(results.values(), expected(name), strict=True):
        scale = np.abs(wanted).max()
        np.testing.assert_allclose(actual, wanted, atol=tolerance * scale, strict=True)


@pytest.mark.parametrize("name", DYNAMICALLY_QUANTIZED)
def test_quantized_models_match_unless_a_level_flips(name, tmp_path):
    """One activation that rounds the other way can move the result by a tenth.

    That is rare in a single word. In a sentence it must cost less than quantizing does.
    """
    theirs, words = reference(name), [tokens([[101, word, 102]]) for word in range(4937, 4944)]
    with loaded(name, tmp_path) as session:
        *of_words, of_sentences = (
            rms_error(*session.run(request).values(), *theirs.run(None, request))
            for request in (*words, sentences())
        )
    assert np.median(of_words) < 1e-5
    assert of_sentences < rms_error(*expected(name), *expected("minilm_optimum")) / 2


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
    results = {}
    with loaded(name, tmp_path, fp16=fp16, kernels="own") as session:
        launches = counted("launches", lambda: results.update(session.run(request_for(name))))
    print(f"\n{name}: {launches} launches")
    assert rms_error(*results.values(), *expected(name)) < (2e-2 if fp16 else 1e-4)
    assert launches <= 110


def test_the_exported_detr_finds_the_cat():
    """Its backbone's weights were renamed for the export."""
    logits, _ = expected("detr")
    assert COCO_CAT in logits[0].argmax(-1)
