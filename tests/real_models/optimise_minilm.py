"""Saves Optimum's export of MiniLM as ONNX Runtime's optimisers and quantizers write it.

Run it as `python optimise_minilm.py FOLDER` where the tests' ONNX Runtime is installed.
"""

import shutil
import sys
from pathlib import Path

import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model


def save_from_session(source, path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(source, options)


def fuse(source, path, multi_head=False):
    options = FusionOptions("bert")
    options.use_multi_head_attention = multi_head
    fused = optimize_model(str(source), "bert", optimization_options=options, opt_level=0)
    fused.save_model_to_file(str(path))


def quantize_to_8_bits(source, path):
    # ONNX cannot infer the types of the results of ONNX Runtime's operators.
    quantize_dynamic(source, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})


def quantize_to_4_bits(source, path):
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=False)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def save_variants(folder):
    def path(variant):
        return folder / f"minilm_{variant}.onnx"

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path("optimum"))
    save_from_session(path("optimum"), path("session"))
    fuse(path("optimum"), path("fused"))
    fuse(path("optimum"), path("multi_head"), multi_head=True)
    quantize_to_8_bits(path("optimum"), path("int8"))
    save_from_session(path("int8"), path("int8_session"))
    quantize_to_8_bits(path("fused"), path("fused_int8"))
    quantize_to_4_bits(path("optimum"), path("int4"))


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    destination.mkdir(parents=True, exist_ok=True)
    save_variants(destination)
