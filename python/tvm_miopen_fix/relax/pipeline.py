"""The passes that `tvm.compile` runs for every ROCm target."""

from dataclasses import replace
from functools import partial

from tvm import relax
from tvm.relax.backend.rocm import pipeline as stock

from ..library.options import CompileOptions
from ..offload import checks
from ..offload.target_queries import runs_channels_last, wavefront_size
from ..support.garbage import collecting_rarely
from ..tvm_compat.types import IRModule, Pass, Target
from .contests import schedule_layers
from .graph.attention.order import put_weights_first
from .graph.attention.rule import AttentionRule
from .graph.attention.widening import widen_scores
from .graph.branches import outline_branches
from .graph.concats import keep_concat_apart, write_into_concats
from .graph.constant_kernels import fold_constant_kernels
from .graph.equal_kernels import share_equal_kernels
from .graph.folding import evaluate_constant, expand_batch_norm, fold_into_weights
from .graph.fusion import fuse_kernels
from .graph.layout.assignment import choose_layouts
from .graph.layout.group_norms import keep_channels_apart
from .graph.patterns import annotate_patterns
from .graph.reshape_views import reshapes_as_views
from .graph.shapes import assume_sizes_agree, merge_reshapes
from .graph.split_layouts import merge_split_axes
from .kernels.scheduling import describe, schedule_kernels
from .legalize import legalize_passes
from .libraries.convolutions import leave_convolution, offload_convolution
from .libraries.matmul import leave_product, offload_matmul
from .libraries.softmax import offload_softmax
from .numerics.flags import pass_flags
from .operators.adaptive_pool import own_adaptive_pool
from .operators.depthwise import own_depthwise
from .operators.extrema import own_extremum
from .operators.layers import own_convolution, own_product
from .operators.norms import own_norm
from .operators.softmax import own_softmax
from .rewriting import named, rewriting, run_passes
from .tracing.listing import list_calls
from .tracing.work import note_work


def _folding_passes() -> list[Pass]:
    """Folds what it can into the weights of convolutions."""
    return [
        relax.transform.ConvertToDataflow(),  # TVM fuses only inside dataflow blocks.
        rewriting("AssumeSizesAgree", assume_sizes_agree),
        rewriting("MergeSplitAxes", merge_split_axes),
        rewriting("ExpandBatchNorm", expand_batch_norm),
        relax.transform.CanonicalizeBindings(),
        rewriting("EvaluateConstants", evaluate_constant),
        rewriting("FoldScalingIntoWeights", fold_into_weights),
    ]


def _convolution_passes(target: Target, options: CompileOptions) -> list[Pass]:
    steps = _folding_passes()
    if runs_channels_last(target, "float16"):
        steps.append(rewriting("KeepChannelsApart", keep_channels_apart))
    steps.append(named("ChooseLayouts", lambda mod: choose_layouts(mod, target)))
    if options.depthwise == "own":
        steps.append(rewriting("OwnDepthwise", own_depthwise))
    if options.kernels != "miopen":
        steps.append(rewriting("OwnConvolutions", partial(own_convolution, options)))
    rest = leave_convolution if options.kernels == "own" else offload_convolution
    return [*steps, rewriting("OffloadConvolutions", rest)]


def _attention_passes(target: Target, options: CompileOptions) -> list[Pass]:
    fuse = AttentionRule(contested=options.kernels == "auto")
    fusing = [rewriting("PutWeightsFirst", put_weights_first), rewriting("FuseAttention", fuse)]
    has_shuffles = describe(target).lanes == wavefront_size(target)
    fuses = "rocblas" in target.attrs.get("libs", ()) and options.kernels != "miopen"
    return [*(fusing if fuses and has_shuffles else []), rewriting("WidenScores", widen_scores)]


def _product_passes(options: CompileOptions) -> list[Pass]:
    own = rewriting("OwnProducts", partial(own_product, options))
    library = rewriting("OffloadMatmul", offload_matmul)
    rest = rewriting("LeaveProducts", leave_product)
    return {"own": [own, rest], "auto": [own, library], "miopen": [library]}[options.kernels]


def _options_of(target: Target) -> CompileOptions:
    options = CompileOptions.of_target(target)
    if options.kernels == "miopen" or describe(target).block >= wavefront_size(target):
        return options
    if options.kernels == "own":
        raise ValueError(
            f"Our tiled kernels need blocks of {wavefront_size(target)} threads. Raise the "
            "target's max_num_threads and max_threads_per_block."
        )
    return replace(options, kernels="miopen")


def passes(target: Target) -> list[Pass]:
    """The whole pipeline, in order."""
    libraries, options = target.attrs.get("libs", ()), _options_of(target)
    lowering = stock.dataflow_lower_passes(target)
    return [
        named("OutlineBranches", outline_branches),
        *(_convolution_passes(target, options) if "miopen" in libraries else []),
        *_attention_passes(target, options),
        *(_product_passes(options) if "rocblas" in libraries else []),
        rewriting("KeepConcatsApart", keep_concat_apart),
        rewriting("OwnSoftmax", own_softmax),
        rewriting("OwnNorms", own_norm),
        rewriting("OwnExtrema", own_extremum),
        rewriting("OwnAdaptivePools", own_adaptive_pool),
        rewriting("MergeReshapes", merge_reshapes),
        *legalize_passes(target),
        named("AnnotatePatterns", annotate_patterns),
        named("FoldConstant", fold_constant_kernels),
        named("NoteWork", note_work),
        named("FuseKernels", fuse_kernels),
        pass_flags(checks.OVERFLOW),
        named("ViewReshapes", reshapes_as_views),
        *(step for step in lowering if step.info.name != "RewriteDataflowReshape"),
        named("WriteIntoConcats", write_into_concats),
        named("ShareEqualKernels", share_equal_kernels),
        named("ScheduleLayers", schedule_layers),
        named("ScheduleKernels", schedule_kernels),
        named("ListCalls", list_calls),
        *stock.finalize_passes(target),
    ]


def offload_to_miopen(mod: IRModule) -> IRModule:
    rules = {"OffloadConvolutions": offload_convolution, "OffloadSoftmax": offload_softmax}
    steps = [*_folding_passes(), *map(rewriting, rules, rules.values())]
    return run_passes(outline_branches(mod), steps)


def library_pipeline(target: Target) -> Pass:
    """`passes(target)` as one pass."""

    def run(mod: IRModule) -> IRModule:
        with target, collecting_rarely():
            return run_passes(mod, passes(target))

    return named("MIOpenPipeline", run)
