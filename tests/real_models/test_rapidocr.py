"""RapidOCR as it is shipped, through examples/rapid_ocr.py. `make test-rapidocr` installs it."""

import re

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rapidocr_onnxruntime import RapidOCR

from support import miopen_log
from support.processes import REPOSITORY, last_json, run_python

WORDS = ["Hello GPU", "Room 42"]
SIDE = 64  # RapidOCR's own 736 takes the simulator too long.
EXAMPLE_THEN_STATS = """
    import json, logging, runpy, sys, tvm_miopen_fix
    logging.basicConfig()
    logging.getLogger("tvm_miopen_fix.compiler.cache").setLevel(logging.INFO)
    sys.argv.pop(0)
    runpy.run_path(sys.argv[0], run_name="__main__")
    print(json.dumps(tvm_miopen_fix.stats()))
"""


def draw_words(path):
    """The second line is upside down, so the direction classifier has work to do too."""
    page = Image.new("RGB", (128, SIDE), "white")
    for row, words in enumerate(WORDS):
        line = Image.new("RGB", (128, 32), "white")
        ImageDraw.Draw(line).text((64, 16), words, "black", ImageFont.load_default(20), "mm")
        page.paste(line.rotate(180 * row), (0, 32 * row))
    page.save(path)


def test_it_reads_the_same_text_and_its_second_start_repeats_no_work(tmp_path):
    image = tmp_path / "words.png"
    draw_words(image)
    expected, _ = RapidOCR(det_limit_side_len=SIDE)(image)
    assert [text.replace(" ", "") for _, text, _ in expected] == ["HelloGPU", "Room42"]

    def start():
        variables = {"TVM_MIOPEN_MODEL_CACHE": tmp_path / "models", "MIOPEN_ENABLE_LOGGING": 1}
        example = REPOSITORY / "examples/rapid_ocr.py"
        result = run_python(
            EXAMPLE_THEN_STATS, example, image, "--side", SIDE, env=variables, timeout=1800
        )
        scores, texts = zip(
            *(x.split(" ", 1) for x in result.stdout.splitlines()[:-1]), strict=True
        )
        assert list(texts) == [text for _, text, _ in expected]
        np.testing.assert_allclose(np.float64(scores), [line[2] for line in expected], atol=2e-3)
        assert "cannot run on the GPU" not in result.stderr
        return last_json(result), result.stderr

    stats, log = start()
    assert log.count(":Compiling ch_") == 3
    assert re.search(r"tvm-miopen: compiling ch_PP-OCRv4_rec_infer.onnx for gfx.* \d+/\d+", log)
    assert stats["contests_held"] > 0 and stats["finds"] > 0 and miopen_log.finds(log) > 0

    stats, log = start()
    assert log.count(":Found ch_") == 3 and "ompiling" not in log
    assert stats["contests_held"] == stats["finds"] == miopen_log.finds(log) == 0
    assert miopen_log.calls(log, "miopenFindSolutions") == 0 < miopen_log.convolutions(log)
