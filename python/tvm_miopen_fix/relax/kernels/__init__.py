"""Our schedules: they turn the loop nests of fused operators into GPU kernels.

`reading` makes stages of a function, `planning` decides what each thread computes, and `emission`
writes the kernels. `loops` takes what is not made of stages. docs/kernels.md gives an overview.
"""
