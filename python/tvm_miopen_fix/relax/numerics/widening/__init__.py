"""Makes Relax sum, count and interpolate half precision in float32, and round only the results.

`statistics` widens the graph around a reduction, `calls` the operands of one operator, and
`kernels` whatever arrives as TIR. `offload.widening` has the policy that Relay shares.
"""
