"""Decides in which order each tensor is stored, and rewrites a function to suit.

Every variable stays bound to its value in the model's order, as a transpose of what is stored.
Operators that can work on the stored tensor read that instead, so most transposes end up unused.
"""

import functools
import logging
from collections.abc import Sequence, Sized
from dataclasses import replace

from tvm import relax

from ....tvm_compat import ir
from ....tvm_compat.types import Expr, IRModule, PrimExpr, Target, TvmObject
from ...libraries.convolutions import with_layouts
from ...rewriting import is_claimed
from ...tracing.origins import followed
from .choice import channels_last_convolutions
from .demands import demanded_orders, order_of, wanted_layouts
from .operators import Site, images_of, rule_for
from .reshapes import RESHAPES, order_after_reshape
from .views import Order, View, Views, plain, rearranged, type_in

_log = logging.getLogger(__name__)


def choose_layouts(mod: IRModule, target: Target) -> IRModule:
    """Gives each convolution the layout that `target` asks for. Inputs and outputs keep theirs."""
    changed = False
    for name, function in mod.functions_items():
        if not isinstance(function, relax.Function) or is_claimed(function):
            continue
        definitions = relax.analysis.get_var2val(function)
        channels_last = channels_last_convolutions(definitions.values(), target)
        demands = demanded_orders(definitions, channels_last)
        if all(order == plain(len(order)) for order in demands.values()):
            continue
        _log.info("Moving the convolutions of %s to the layout of the target", name.name_hint)
        assigner = _Assigner(mod.clone(), demands, channels_last)
        rewritten = assigner.visit_expr(function)
        mod, changed = assigner.builder_.get(), True
        mod[name] = rewritten
    if not changed:
        return mod
    # Canonicalising makes variables local to their block, which lets TVM fuse across them.
    tidy = (relax.transform.DeadCodeElimination(), relax.transform.CanonicalizeBindings())
    return functools.reduce(lambda so_far, step: followed(step(so_far)), tidy * 2, followed(mod))


@relax.expr_functor.mutator
class _Assigner(relax.PyExprMutator):
    def __init__(self, mod: IRModule, demands: dict[Expr, Order], channels_last: set[Expr]) -> None:
        super().__init__(mod)
        self._demands = demands
        self._channels_last = channels_last
        self._views = Views(self)
        self._parts: dict[Expr, list[View]] = {}  # Of the tuples that `split` gives.

    def visit_binding_block_(self, block: TvmObject) -> TvmObject:
        with self._views.block():
            return super().visit_binding_block_(block)

    def visit_dataflow_block_(self, block: TvmObject) -> TvmObject:
        with self._views.block():
            return super().visit_dataflow_block_(block)

    def visit_var_binding_(self, binding: TvmObject) -> None:
        var, value = binding.var, binding.value
        view = self._view_of(value, self._demands.get(var))
        if view is None:
            super().visit_var_binding_(binding)
        elif ir.operator_name(value) == "split":
            self._bind_parts(var, view, value.attrs.indices_or_sections)
        else:
            self._bind(var, view)

    def visit_match_cast_(self, binding: TvmObject) -> None:
        view, info = self._views.pending.get(binding.value), ir.tensor_info(binding.var)
        if view is None or info is None:
            super().visit_match_cast_(binding)
            return
        checked = self.builder_.match_cast(view.tensor, type_in(view.order, binding.var))
        self._bind(binding.var, replace(view, tensor=checked))

    def visit_call_(self, call: Expr) -> Expr:
        if ir.operator_name(call) == "shape_of" and call.args[0] in self._views.pending:
            return relax.ShapeExpr(ir.known_info(call.args[0]).shape)
        return self.visit_expr_post_order(call)

    def _bind(self, var: Expr, view: View) -> None:
        view = self._visible_like(var, view)
        if not view.is_plain:
            self._views.pending[var] = view
        self._define(var, rearranged(view, plain(len(view.order))))

    def _bind_parts(self, var: Expr, whole: View, cuts: Sequence[int] | PrimExpr) -> None:
        count = len(cuts) + 1 if isinstance(cuts, Sized) else int(cuts)
        parts = self._parts[var] = [
            self._visible_like(var, replace(whole, tensor=relax.TupleGetItem(whole.tensor, index)))
            for index in range(count)
        ]
        self._define(var, relax.Tuple([rearranged(p, plain(len(p.order))) for p in parts]))

    def _visible_like(self, var: Expr, view: View) -> View:
        """Whoever can see `var` must see what is stored, also from a later block."""
        tensor = view.tensor
        if not isinstance(tensor, relax.Var):
            tensor = self.builder_.emit(tensor)
        if isinstance(tensor, relax.DataflowVar) and not isinstance(var, relax.DataflowVar):
            tensor = self.builder_.emit_output(tensor)
        return replace(view, tensor=tensor)

    def _define(self, var: Expr, value: Expr) -> None:
        self.builder_.emit_normalized(relax.VarBinding(var, self.builder_.normalize(value)))

    def _view_of(self, value: Expr, demand: Order | None) -> View | None:
        """None leaves the binding as it is."""
        if isinstance(value, relax.Var):
            return self._views.pending.get(value)
        if isinstance(value, relax.TupleGetItem) and value.tuple_value in self._parts:
            return self._parts[value.tuple_value][int(value.index)]
        name = ir.operator_name(value)
        if name is None or (name != "split" and ir.tensor_info(value) is None):
            return None
        if layouts := wanted_layouts(value, self._channels_last):
            return self._convolution(value, *layouts)
        if name == "permute_dims" and ir.tensor_info(value.args[0]):
            rank = len(ir.known_info(value).shape)
            return self._views.of(value.args[0], rank).permuted(ir.permutation(value, rank))
        if name in RESHAPES:
            return self._reshape(value, demand)
        return self._follow_operands(value, demand)

    def _convolution(self, call: Expr, layout: str, kernel_layout: str) -> View:
        attrs = call.attrs
        operands = [
            self._views.stored(call.args[0], order_of(attrs.data_layout, layout)),
            self._views.stored(call.args[1], order_of(attrs.kernel_layout, kernel_layout)),
        ]
        result = with_layouts(call, operands, layout, kernel_layout, layout)
        return View(result, order_of(attrs.out_layout, layout), imposed=True)

    def _reshape(self, call: Expr, demand: Order | None) -> View | None:
        if (view := self._views.pending.get(call.args[0])) is None:
            return None
        shape = ir.known_info(call).shape
        if (
            order := order_after_reshape(view.order, ir.known_info(call.args[0]).shape, shape)
        ) is None:
            return None
        if not (view.imposed or order in (demand, plain(len(order)))):
            return None
        reshaped = relax.op.reshape(view.tensor, [shape[axis] for axis in order])
        return View(reshaped, order, view.imposed)

    def _follow_operands(self, call: Expr, demand: Order | None) -> View | None:
        """Takes the order that moves the fewest operands, and of those the one that is demanded."""
        if (rule := rule_for(call)) is None:
            return None
        images = images_of(call)
        pending = [view for image in images if (view := self._views.pending.get(image))]
        if not pending or not all(map(ir.tensor_info, images)):
            return None
        rank = max(len(ir.known_info(image).shape) for image in images)
        imposed = [view.order for view in pending if view.imposed]
        # The model's own transposes stay where they are, unless a convolution undoes them.
        orders = [o for o in (demand, *imposed, plain(rank)) if o is not None and len(o) == rank]
        orders.sort(key=lambda order: sum(self._views.must_move(x, order) for x in images))
        for order in dict.fromkeys(orders):
            if order == plain(rank):
                break
            if (view := rule(Site(call, images, order, self._views))) is None:
                continue
            result = self.builder_.emit(view.tensor)
            if ir.tensor_info(result) or ir.operator_name(call) == "split":
                return View(result, view.order, bool(imposed))
        return None
