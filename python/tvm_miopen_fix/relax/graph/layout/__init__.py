"""Runs convolutions in the layout that the GPU likes, and the operators between them too.

TVM's ConvertLayout cannot choose by type, stops at kernels written in TE and at most reshapes, and
keeps the transposes that a graph has itself.
"""
