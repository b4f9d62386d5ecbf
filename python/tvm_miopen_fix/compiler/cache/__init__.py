"""Compiles a model once and keeps the library. docs/cache.md describes the folder."""
