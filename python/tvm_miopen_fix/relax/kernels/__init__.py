"""The kernel generator: it turns the loop nests of fused operators into GPU kernels.

`reading` makes stages of a function, `heuristics` decides what each thread computes, and `emission`
writes the kernels. `loops` takes what is not made of stages. See docs/dev/kernels.md.
"""
