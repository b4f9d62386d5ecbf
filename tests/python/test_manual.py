"""The manual's links lead somewhere, and the messages that it quotes exist."""

import re

import pytest

from support.processes import REPOSITORY

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])
# TVM, MIOpen or the system says these.
FOREIGN_MESSAGES = {
    "Cannot find function tvm_miopen_fix",
    "No invoker was registered for convolution forward",
    "No space left on device",
    "Unable to detect ROCm version",
    "could not find bitcode",
    "expects the output padding less than the strides",
    "returned miopenStatus…",
}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r'(?<!")\]\((?!http)([^)#]*)#?([^)]*)\)', prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_each_message_of_the_troubleshooting_page_is_in_the_source():
    folders = (REPOSITORY / "python", REPOSITORY / "src")
    files = [f for each in folders for f in each.rglob("*") if f.suffix in (".py", ".cc", ".h")]
    # A long message is several literals in a row.
    source = re.sub(r'"\s+f?"', "", "\n".join(file.read_text() for file in files))
    page = (REPOSITORY / "docs/troubleshooting.md").read_text()
    cells = re.findall(r"^\| ([^|]*) \|", page, re.MULTILINE)
    messages = {quoted.strip() for c in cells for _, quoted in re.findall(r"(`+)(.+?)\1(?!`)", c)}
    missing = {m for m in messages if not all(part.strip() in source for part in m.split("…"))}
    assert missing == FOREIGN_MESSAGES
