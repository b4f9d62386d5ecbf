"""Well-known networks as ONNX models, built without a training framework.

Each builder takes the image size and gives a model whose input is `x`, of shape (1, 3, size, size).
ResNet-18 and ResNet-50 are pretrained; the others have seeded weights.
"""

from .densenet import densenet121
from .imagenet import class_name, photograph
from .inception import inception_v3
from .inventory import convolutions
from .mobilenet import mobilenet, mobilenet_v2
from .resnet import resnet18, resnet34, resnet50
from .squeezenet import squeezenet_v1_0, squeezenet_v1_1
from .unet import unet
from .vgg import vgg16, vgg19
from .yolo import yolov5s

__all__ = [
    "NETWORKS",
    "class_name",
    "convolutions",
    "densenet121",
    "inception_v3",
    "mobilenet",
    "mobilenet_v2",
    "photograph",
    "resnet18",
    "resnet34",
    "resnet50",
    "squeezenet_v1_0",
    "squeezenet_v1_1",
    "unet",
    "vgg16",
    "vgg19",
    "yolov5s",
]

NETWORKS = {
    builder.__name__: builder
    for builder in (
        resnet18,
        resnet34,
        resnet50,
        vgg16,
        vgg19,
        densenet121,
        inception_v3,
        mobilenet,
        mobilenet_v2,
        squeezenet_v1_0,
        squeezenet_v1_1,
        yolov5s,
        unet,
    )
}
