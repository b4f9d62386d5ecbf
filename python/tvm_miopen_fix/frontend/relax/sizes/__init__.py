"""Symbolic sizes, and the arithmetic that models do on them."""
