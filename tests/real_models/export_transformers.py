"""Exports pretrained transformers from Hugging Face.

Run it as `python export_transformers.py FOLDER` where requirements/export.txt is installed.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file


class Selected(torch.nn.Module):
    """Takes a network's inputs in order, and returns some of its outputs."""

    def __init__(self, network, inputs, outputs):
        super().__init__()
        self.network, self.inputs, self.outputs = network, inputs, outputs

    def forward(self, *values):
        results = self.network(**dict(zip(self.inputs, values, strict=True)))
        return tuple(results[name] for name in self.outputs)


def export(network, example, axes, outputs, path, dynamo=True):
    """`example` has the inputs by name, and `axes` names the symbolic axes of each of them."""
    names = list(example)
    symbolic = (
        {"dynamic_shapes": [tuple(axes for _ in names)], "external_data": False}
        if dynamo
        else {"dynamic_axes": dict.fromkeys(names, axes)}
    )
    torch.onnx.export(
        Selected(network, names, outputs).eval(),
        tuple(example.values()),
        path,
        input_names=names,
        output_names=outputs,
        dynamo=dynamo,
        verbose=False,
        **symbolic,
    )


def dinov2(folder):
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    example = {"pixel_values": torch.randn(2, 3, 224, 224)}
    for name, dynamo in (("dinov2", True), ("dinov2_torchscript", False)):
        path = folder / f"{name}.onnx"
        export(network, example, {0: "batch"}, ["last_hidden_state"], path, dynamo)


def minilm(folder):
    network = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    example = {
        "input_ids": torch.randint(1000, 2000, (2, 7)),
        "attention_mask": torch.tensor([[1] * 7, [1] * 5 + [0] * 2]),
        "token_type_ids": torch.zeros(2, 7, dtype=torch.int64),
    }
    axes = {0: "batch", 1: "length"}
    export(network, example, axes, ["last_hidden_state"], folder / "minilm.onnx")


def whisper(folder):
    name = "openai/whisper-tiny"
    network = transformers.WhisperModel.from_pretrained(name).encoder
    example = {"input_features": torch.randn(2, 80, 3000)}
    export(network, example, {0: "batch"}, ["last_hidden_state"], folder / "whisper.onnx")
    filters = transformers.WhisperFeatureExtractor.from_pretrained(name).mel_filters
    np.save(folder / "whisper_mel_filters.npy", filters)


def without_timm(name):
    """Renames a weight of timm's ResNet, which needs torchvision, for that of transformers."""
    for pattern, replacement in (
        (r"model\.(conv|bn)1", r"model.embedder.embedder.\1"),
        (r"layer(\d)\.", lambda match: f"encoder.stages.{int(match[1]) - 1}.layers."),
        (r"\.(conv|bn)(\d)", lambda match: f".layer.{int(match[2]) - 1}.{match[1]}"),
        (r"downsample\.0", "shortcut.conv"),
        (r"downsample\.1", "shortcut.bn"),
        (r"\.conv\.", ".convolution."),
        (r"\.bn\.", ".normalization."),
    ):
        name = re.sub(pattern, replacement, name)
    return name


def detr(folder):
    name = "facebook/detr-resnet-50"
    settings = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
    settings |= {"backbone": None, "backbone_config": transformers.ResNetConfig(out_indices=[4])}
    weights = load_file(hf_hub_download(name, "model.safetensors"))
    network, loading = transformers.DetrForObjectDetection.from_pretrained(
        None,
        config=transformers.DetrConfig(**settings),
        state_dict={without_timm(key): value for key, value in weights.items()},
        output_loading_info=True,
    )
    assert not loading["missing_keys"]
    example = {"pixel_values": torch.randn(2, 3, 160, 224)}
    axes = {0: "batch", 2: "height", 3: "width"}
    export(network, example, axes, ["logits", "pred_boxes"], folder / "detr.onnx")


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    destination.mkdir(parents=True, exist_ok=True)
    for write in (dinov2, minilm, whisper, detr):
        write(destination)
