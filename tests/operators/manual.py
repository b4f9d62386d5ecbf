"""The table of operators in the manual."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/operators.md"


def documented_operators():
    """For each domain and operator, whether it is said to work on Relay too."""
    section = PAGE.read_text().partition("## Supported operators")[2].partition("\n## ")[0]
    return {
        ("com.microsoft" if "com.microsoft" in family else "", name): not mark
        for family, names in re.findall(r"^\| (.*) \| (.*) \|$", section, re.MULTILINE)
        for name, mark in re.findall(r"`(\w+)`(†?)", names)
    }
