"""The precisions in which votes can be computed. Each makes a different base classifier."""

import torch

from adaptdel_bench.classifiers.transformer.int8 import int8_available
from adaptdel_bench.errors import InputError, unknown

# The type of the activations between matrix products.
PRECISIONS = {"fp32": torch.float32, "int8": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def check_precision(precision: str, device: torch.device) -> None:
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    if precision == "int8" and device.type != "cpu":
        raise InputError("int8 runs only on the CPU. Use the device 'cpu', or fp16 or bf16 on a GPU.")
    if precision == "int8" and not int8_available():
        raise InputError("This build of torch has no oneDNN int8 kernels. Use the precision fp32.")
