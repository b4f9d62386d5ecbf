"""Passes that rewrite the graph: folding, layouts, shapes and fusion."""
