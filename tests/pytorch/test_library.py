"""`compile_torch`, and sessions with PyTorch's tensors."""

import pytest
import torch
from torch import nn
from torch.export import Dim

from support.onnx_models import parse_model
from support.torch_networks import Warper, conv_norm, randomised
from tvm_miopen_fix import Session, compile_torch
from tvm_miopen_fix.rocm.architectures import device_architecture
from tvm_miopen_fix.serving.torch_tensors import from_array


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture
def library(tmp_path):
    return tmp_path / "model.so"


def assert_serves(session, module, **inputs):
    with torch.no_grad():
        expected = list(filter(torch.is_tensor, torch.utils._pytree.tree_leaves(module(**inputs))))
    results = list(map(from_array, session.run(inputs).values()))
    torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-4)


def test_one_library_serves_all_sizes(library):
    module = Warper().eval()
    compile_torch(module, torch.randn(2, 3, 8, 12), library, [{0: "batch", 2: "h", 3: "w"}])
    with Session(library) as session:
        assert [str(spec) for spec in session.inputs] == ["'image' float32 [batch, 3, h, w]"]
        assert [spec.name for spec in session.outputs] == ["output"]
        for shape in [(1, 3, 9, 7), (3, 3, 16, 16)]:
            assert_serves(session, module, image=torch.randn(shape))


def test_a_recurrent_layer_takes_any_length(library):
    module = nn.LSTM(3, 4)
    compile_torch(module, torch.randn(5, 2, 3), library, [{0: "steps"}])
    with Session(library) as session:
        assert_serves(session, module, input=torch.randn(7, 2, 3))


def test_the_options_are_those_of_compile_onnx(library):
    module, architectures = nn.Linear(8, 2), ["gfx1030", device_architecture()]
    with pytest.raises(TypeError, match="fp61"):
        compile_torch(module, torch.randn(3, 8), library, fp61=True)
    compiled = compile_torch(module, torch.randn(3, 8), library, arch=architectures, kernels="own")
    assert (list(compiled.manifest.architectures), compiled.manifest.kernels) == (
        architectures,
        "own",
    )
    with Session(library) as session:
        assert_serves(session, module, input=torch.randn(3, 8))


def test_inputs_and_outputs_keep_their_names(library):
    class Pair(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = randomised(conv_norm(3, 4, 1))

        def forward(self, image, offset):
            return {
                "scores": self.layer(image) + offset,
                "image": image,
                "none": None,
                "add": offset * 2,
            }

    module, inputs = Pair(), {"image": torch.randn(1, 3, 2, 2), "offset": torch.randn(2)}
    compile_torch(module, tuple(inputs.values()), library, {"image": {0: "batch"}})
    with Session(library) as session:
        assert [spec.shape for spec in session.inputs] == [("batch", 3, 2, 2), (2,)]
        assert [spec.name for spec in session.outputs] == ["scores", "output_image", "add"]
        assert_serves(session, module, **inputs | {"image": torch.randn(3, 3, 2, 2)})


@pytest.mark.parametrize(
    ("function", "axis", "served", "refused"),
    [
        (lambda x: x + 1 if x.shape[0] % 2 else x - 1, "n", 4, 5),
        (lambda x: x + 1 if int(x.shape[0] * 0.3) > 0 else x - 1, "n", 4, 3),
        (lambda x: x.t().reshape(-1) + (1 if x.shape[0] == 1 else 2), "n", 2, 1),
        (lambda x: x.squeeze(0) + 1, "n", 2, 1),
        (lambda x: torch.stack([part.sum() for part in x.split(4)]), Dim.AUTO, 7, 9),
        (lambda x: x[:3] + 1, Dim("n", min=4, max=9), 9, 10),
        (lambda x: x.view(2, -1) + 1, 2 * Dim("half"), 8, 7),
    ],
)
def test_sizes_at_which_the_module_does_something_else_are_refused(
    function, axis, served, refused, library
):
    module = Function(function)
    compile_torch(module, (torch.randn(6, 2),), library, [{0: axis}])
    with Session(library) as session:
        assert_serves(session, module, x=torch.randn(served, 2))
        with pytest.raises(ValueError, match=r"only for .*x\.shape\[0\]"):
            session.run({"x": torch.randn(refused, 2)})


@pytest.mark.parametrize(
    ("module", "options", "message"),
    [
        (torch.tanh, {}, "Give a torch.nn.Module"),
        (nn.Bilinear(2, 2, 2), {}, "do not fit the module's forward"),
        (nn.BatchNorm1d(2), {}, r"call module\.eval"),
        (Function(lambda x: x + 1 if x.sum() > 0 else x), {}, "cannot export"),
        (nn.Linear(2, 2), {"dynamic_shapes": [{1: "features"}]}, "cannot export"),
    ],
)
def test_what_cannot_become_a_library_is_named(module, options, message, library):
    with pytest.raises(ValueError, match=message):
        compile_torch(module, torch.randn(3, 2), library, **options)
    assert not library.exists()


class Pinned(torch.Tensor):
    """Only a PyTorch with a GPU can pin memory. This is what its tensors then say."""

    def __dlpack_device__(self):
        return 3, 0


def test_a_session_takes_tensors_of_every_kind():
    model = parse_model(
        """(float[2, 3] x, bfloat16[2] b) => (float[2, 3] y, bfloat16[2] c) {
            y = Neg(x)
            c = Add(b, b)
        }"""
    )
    x, b = torch.randn(2, 3), torch.randn(4).bfloat16().requires_grad_()[::2]
    forms = nn.Parameter(x), x.t().contiguous().t(), x.as_subclass(Pinned), (-x)._neg_view()
    with Session(model) as session:
        for form in forms:
            y, c = map(from_array, session.run({"x": form, "b": b}).values())
            assert torch.equal(y, -x) and torch.equal(c, b + b)
        with pytest.raises(ValueError, match="'x' is bfloat16, but the model takes float32"):
            session.run({"x": x.bfloat16(), "b": b})
