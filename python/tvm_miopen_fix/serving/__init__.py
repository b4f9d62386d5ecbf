"""Loads and runs a compiled library, in this process or behind an RPC server."""
