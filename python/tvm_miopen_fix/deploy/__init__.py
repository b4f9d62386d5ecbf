"""Loading, running and measuring a compiled library, here or behind an RPC server."""
