"""Reads the text in images with RapidOCR, on an AMD GPU.

    pip install ".[tvm,onnx]" rapidocr-onnxruntime==1.4.4
    python examples/rapid_ocr.py page.png

The first start compiles RapidOCR's three models. Later ones find them in the cache.
"""

import argparse

import onnxruntime

import tvm_miopen_fix

# The only change. It comes first, since RapidOCR takes the name as it is imported.
onnxruntime.InferenceSession = tvm_miopen_fix.InferenceSession

from rapidocr_onnxruntime import RapidOCR  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", nargs="+")
    parser.add_argument(
        "--side", type=int, default=736, help="enlarge images to this shorter side (default: 736)"
    )
    arguments = parser.parse_args()
    ocr = RapidOCR(det_limit_side_len=arguments.side)
    for image in arguments.images:
        lines, _ = ocr(image)
        for _box, text, score in lines or []:
            print(f"{score:.3f} {text}")


if __name__ == "__main__":
    main()
