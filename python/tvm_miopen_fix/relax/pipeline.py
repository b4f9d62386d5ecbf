"""The passes that `tvm.compile` runs for every ROCm target."""

from tvm import relax
from tvm.relax.backend.rocm import pipeline as stock

from ..library.options import CompileOptions
from ..offload import checks
from ..offload.target_queries import runs_channels_last
from ..tvm_compat.types import IRModule, Pass, Target
from .graph.branches import outline_branches
from .graph.constant_kernels import fold_constant_kernels
from .graph.folding import evaluate_constant, expand_batch_norm, fold_into_weights
from .graph.fusion import fuse_kernels
from .graph.layout.assignment import choose_layouts
from .graph.layout.group_norms import keep_channels_apart
from .graph.shapes import assume_sizes_agree
from .graph.split_layouts import merge_split_axes
from .kernels.scheduling import schedule_kernels
from .legalize import legalize_passes
from .libraries.convolutions import offload_convolution
from .libraries.matmul import offload_matmul
from .libraries.softmax import offload_softmax
from .numerics.flags import lower_checks, pass_flags
from .operators.adaptive_pool import own_adaptive_pool
from .operators.depthwise import own_depthwise
from .operators.extrema import own_extremum
from .operators.norms import own_norm
from .operators.softmax import own_softmax
from .rewriting import named, rewriting, run_passes


def miopen_passes(*for_target: Pass) -> list[Pass]:
    """Folds what it can into the weights, and gives convolutions to MIOpen.

    Passes that depend on the target run between the two.
    """
    return [
        relax.transform.ConvertToDataflow(),  # TVM fuses only inside dataflow blocks.
        rewriting("AssumeSizesAgree", assume_sizes_agree),
        rewriting("MergeSplitAxes", merge_split_axes),
        rewriting("ExpandBatchNorm", expand_batch_norm),
        relax.transform.CanonicalizeBindings(),
        rewriting("EvaluateConstants", evaluate_constant),
        rewriting("FoldScalingIntoWeights", fold_into_weights),
        *for_target,
        rewriting("OffloadConvolutions", offload_convolution),
    ]


def passes(target: Target) -> list[Pass]:
    """The whole pipeline, in order."""
    libraries = target.attrs.get("libs", ())
    for_target = [named("ChooseLayouts", lambda mod: choose_layouts(mod, target))]
    if runs_channels_last(target, "float16"):
        for_target.insert(0, rewriting("KeepChannelsApart", keep_channels_apart))
    if CompileOptions.of_target(target).depthwise == "own":
        for_target.append(rewriting("OwnDepthwise", own_depthwise))
    return [
        named("OutlineBranches", outline_branches),
        *(miopen_passes(*for_target) if "miopen" in libraries else []),
        *([rewriting("OffloadMatmul", offload_matmul)] if "rocblas" in libraries else []),
        rewriting("OwnSoftmax", own_softmax),
        rewriting("OwnNorms", own_norm),
        rewriting("OwnExtrema", own_extremum),
        rewriting("OwnAdaptivePools", own_adaptive_pool),
        *legalize_passes(target),
        relax.transform.AnnotateTIROpPattern(),
        named("FoldConstant", fold_constant_kernels),
        named("FuseKernels", fuse_kernels),
        pass_flags(checks.OVERFLOW),
        named("ScheduleKernels", schedule_kernels),
        lower_checks(),
        *stock.dataflow_lower_passes(target),
        *stock.finalize_passes(target),
    ]


def offload_to_miopen(mod: IRModule) -> IRModule:
    steps = [*miopen_passes(), rewriting("OffloadSoftmax", offload_softmax)]
    return run_passes(outline_branches(mod), steps)


def library_pipeline(target: Target) -> Pass:
    """`passes(target)` as one pass."""

    def run(mod: IRModule) -> IRModule:
        with target:
            return run_passes(mod, passes(target))

    return named("MIOpenPipeline", run)
