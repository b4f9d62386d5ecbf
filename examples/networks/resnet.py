"""ResNet (He et al., 2015), with parameters named as in timm's checkpoints."""

from collections.abc import Callable, Sequence

import onnx
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from .graph import Graph, Tensor

Branch = Callable[[Graph, Tensor, int, int, str], Tensor]

# With seeded weights, a branch at full strength would double the variance in every block.
BRANCH_GAIN = 0.5


def resnet18(size: int = 224) -> onnx.ModelProto:
    """With Ross Wightman's ImageNet weights (Apache-2.0), downloaded on first use."""
    return _resnet("resnet18", _pretrained("timm/resnet18.a1_in1k", size), _basic, (2, 2, 2, 2))


def resnet34(size: int = 224) -> onnx.ModelProto:
    return _resnet("resnet34", Graph(size), _basic, (3, 4, 6, 3))


def resnet50(size: int = 224) -> onnx.ModelProto:
    """With Ross Wightman's ImageNet weights (Apache-2.0), downloaded on first use."""
    graph = _pretrained("timm/resnet50.a1_in1k", size)
    return _resnet("resnet50", graph, _bottleneck, (3, 4, 6, 3))


def _pretrained(repository: str, size: int) -> Graph:
    return Graph(size, load_file(hf_hub_download(repository, "model.safetensors")))


def _resnet(name: str, g: Graph, branch: Branch, depths: Sequence[int]) -> onnx.ModelProto:
    x = g.relu(g.batch_norm(g.conv(g.image, 64, 7, 2, name="conv1"), "bn1"))
    x = g.max_pool(x, 3, 2, padding=1)
    for stage, depth in enumerate(depths):
        for index in range(depth):
            stride = 2 if stage > 0 and index == 0 else 1
            block = f"layer{stage + 1}.{index}"
            y = branch(g, x, 64 << stage, stride, block)
            if y.channels != x.channels:
                x = g.conv(x, y.channels, 1, stride, gain=1, name=f"{block}.downsample.0")
                x = g.batch_norm(x, f"{block}.downsample.1")
            x = g.relu(g.node("Add", y, x))
    return g.model(name, g.dense(g.global_pool(x), 1000, "fc"), "logits")


def _basic(g: Graph, x: Tensor, width: int, stride: int, block: str) -> Tensor:
    x = g.relu(g.batch_norm(g.conv(x, width, 3, stride, name=f"{block}.conv1"), f"{block}.bn1"))
    x = g.conv(x, width, 3, gain=BRANCH_GAIN, name=f"{block}.conv2")
    return g.batch_norm(x, f"{block}.bn2")


def _bottleneck(g: Graph, x: Tensor, width: int, stride: int, block: str) -> Tensor:
    x = g.relu(g.batch_norm(g.conv(x, width, 1, name=f"{block}.conv1"), f"{block}.bn1"))
    x = g.relu(g.batch_norm(g.conv(x, width, 3, stride, name=f"{block}.conv2"), f"{block}.bn2"))
    return g.batch_norm(g.conv(x, 4 * width, 1, name=f"{block}.conv3"), f"{block}.bn3")
