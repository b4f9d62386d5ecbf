"""Exports narrow networks with symbolic sizes, with both of PyTorch's exporters.

Run it as `python export.py FOLDER` where requirements/export.txt is installed.
"""

import sys
from pathlib import Path

import torch
import transformers
from detector import Detector


class Logits(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x):
        return self.network(x).logits


class Segmenter(Logits):
    def forward(self, x):
        return torch.nn.functional.interpolate(super().forward(x), x.shape[2:], mode="bilinear")


def segformer():
    config = transformers.SegformerConfig(
        depths=[1, 1, 1, 1],
        hidden_sizes=[8, 8, 16, 16],
        num_attention_heads=[1, 2, 2, 4],
        decoder_hidden_size=8,
        num_labels=3,
        initializer_range=0.2,
    )
    return Segmenter(transformers.SegformerForSemanticSegmentation(config))


def wav2vec2():
    config = transformers.Wav2Vec2Config(
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[8] * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
        initializer_range=0.2,
    )
    return Logits(transformers.Wav2Vec2ForCTC(config))


IMAGE = {0: "batch", 2: "height", 3: "width"}
NETWORKS = {
    "yolo": (Detector, (2, 3, 96, 128), IMAGE),
    "segformer": (segformer, (2, 3, 96, 128), IMAGE),
    "wav2vec2": (wav2vec2, (2, 4000), {0: "batch", 1: "samples"}),
}


def export(name, build, shape, axes, folder):
    torch.manual_seed(0)
    network, example = build().eval(), (torch.randn(shape),)
    torch.onnx.export(
        network,
        example,
        folder / f"{name}_torchscript.onnx",
        input_names=["x"],
        dynamo=False,
        dynamic_axes={"x": axes},
    )
    torch.onnx.export(
        network,
        example,
        folder / f"{name}_dynamo.onnx",
        input_names=["x"],
        dynamo=True,
        dynamic_shapes=[axes],
        verbose=False,
    )


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    destination.mkdir(parents=True, exist_ok=True)
    for network_name, description in NETWORKS.items():
        export(network_name, *description, destination)
