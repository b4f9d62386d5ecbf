"""Passes that turn operators into calls of MIOpen and rocBLAS."""
