"""Photographs as ImageNet networks expect them, and the names of ImageNet's classes."""

import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from skimage import data, transform

MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)


def photograph(name: str = "coffee", size: int = 224) -> NDArray[np.float32]:
    """The centre of a photograph that scikit-image ships, normalised, as a batch of one.

    "coffee" is an espresso by Rachel Michetti, "chelsea" a cat by Stefan van der Walt; both CC0.
    """
    image = getattr(data, name)()
    side = min(image.shape[:2])
    top, left = ((extent - side) // 2 for extent in image.shape[:2])
    square = transform.resize(image[top : top + side, left : left + side], (size, size))
    normalised = (square - MEAN) / DEVIATION
    return np.ascontiguousarray(normalised.transpose(2, 0, 1)[None], np.float32)


def class_name(index: int) -> str:
    """ImageNet's label (Deng et al., 2009), as listed in Microsoft's ResNet-50 repository."""
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json"))
    return str(json.loads(config.read_bytes())["id2label"][str(index)])
