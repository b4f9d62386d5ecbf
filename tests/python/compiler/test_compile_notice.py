"""What a long compile says on standard error. The clock is the test's own."""

import pytest

from tvm_miopen_fix.compiler.cache.notice import CompileNotice


@pytest.fixture
def lines_for(capsys):
    def lines(reports):
        now = [0]
        with CompileNotice("model.onnx", "gfx1100", clock=lambda: now[0]) as notice:
            for now[0], *report in reports:  # Each report sets the clock.
                notice.show(*report)
        return capsys.readouterr().err.splitlines()

    return lines


def test_a_quick_compile_says_nothing(lines_for):
    assert lines_for([(0, "Importing"), (1, "Kernels", 1, 2), (2, "Kernels", 2, 2)]) == []


def test_a_long_one_gives_its_count_at_once_and_then_seldom(lines_for):
    kernels = [(5 + done / 10, "Kernels", done, 250) for done in range(251)]
    assert lines_for([(4, "Importing"), *kernels]) == [
        "tvm-miopen: compiling model.onnx for gfx1100 (only on first use): Importing",
        "tvm-miopen: compiling model.onnx for gfx1100: Kernels 0/250",
        "tvm-miopen: compiling model.onnx for gfx1100: Kernels 100/250",
        "tvm-miopen: compiling model.onnx for gfx1100: Kernels 200/250",
        "tvm-miopen: finished compiling model.onnx for gfx1100 in 30 s",
    ]
