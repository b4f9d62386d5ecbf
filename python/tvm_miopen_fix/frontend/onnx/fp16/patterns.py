"""Finds the nodes that `--keep-fp32` names."""

import difflib
from collections.abc import Iterable
from fnmatch import fnmatchcase

import onnx_ir as ir

from ..graph import name_of


def names_matching(pattern: str, graph: ir.Graph) -> set[str]:
    """Returns the names of the nodes that a pattern matches: a name, or one with wildcards."""
    names = map(name_of, graph.all_nodes())
    return {name for name in names if name == pattern or fnmatchcase(name, pattern)}


def names_to_keep(patterns: Iterable[str], graph: ir.Graph) -> set[str]:
    """Returns the names that any of the patterns matches, and refuses one that matches none."""
    kept: set[str] = set()
    for pattern in patterns:
        if not (names := names_matching(pattern, graph)):
            similar = difflib.get_close_matches(pattern, names_matching("*", graph))
            hint = f" Similar names: {', '.join(map(repr, similar))}." if similar else ""
            raise ValueError(
                f"--keep-fp32 {pattern!r} matches no node. Give a node's whole name, in which * "
                f"stands for any text. A node with no name goes by its first output.{hint}"
            )
        kept |= names
    return kept
