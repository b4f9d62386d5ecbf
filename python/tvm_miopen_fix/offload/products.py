"""What Relax and Relay share about matrix products."""

from dataclasses import dataclass

# Exported libraries call this by name, with (a, b, y, transpose_a, transpose_b). Relax puts y last.
MATMUL_FUNCTION = "tvm_miopen_fix.matmul"
# And this for any layer with a contest. docs/dev/formats.md has its arguments.
LAYER_FUNCTION = "tvm_miopen_fix.layer"
LONGEST_CHAIN = 12  # Of the operators that are followed on each side of attention's products.


@dataclass(frozen=True)
class Product:
    """A matrix product without its sizes. Batch axes broadcast, as in NumPy."""

    transpose_a: bool = False  # Whether the operand's last two axes are swapped first.
    transpose_b: bool = False

    def packed_arguments(self) -> list[int]:
        """What follows the three tensors in a call of `MATMUL_FUNCTION`."""
        return [int(self.transpose_a), int(self.transpose_b)]
