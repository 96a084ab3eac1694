"""The opt-in CUDA path: Triton attention, compiled layers and CUDA graphs."""

import copy
from dataclasses import replace

import torch
from torch import Tensor

from adaptdel_bench.classifiers.transformer.cuda_graphs import CudaCapture, GraphedEncoder
from adaptdel_bench.classifiers.transformer.packed_encoder import PackedEncoder, finish_layer
from adaptdel_bench.classifiers.transformer.packing import PackedTokens
from adaptdel_bench.classifiers.transformer.paths import Forward, Path
from adaptdel_bench.errors import describe

# Fused kernels round in other places than the plain ones.
_TOLERANCES = {"fp32": 1e-4, "fp16": 0.05, "bf16": 0.3}


@torch.no_grad()
def accelerated(path: Path, probe: PackedTokens, precision: str) -> Path:
    """`path` made faster, if that runs here and gives the same logits. Otherwise `path`, with the reason."""
    if not isinstance(path.forward, PackedEncoder) or probe.tokens.device.type != "cuda":
        return replace(path, acceleration="device draws only: the rest needs CUDA and the packed path")
    try:
        forward = _fastest(path.forward, probe.tokens.device)
        gap = float((forward(probe) - path.forward(probe)).abs().max())
    except Exception as error:  # Triton, the compiler and the driver share no narrower type.
        return replace(path, acceleration=f"device draws only: {describe(error)}")
    if not gap <= _TOLERANCES[precision]:
        return replace(path, acceleration=f"device draws only: the fused kernels were off by {gap:.1g}")
    return replace(
        path, forward=forward, acceleration="device draws, Triton attention, compiled, CUDA graphs"
    )


def _fastest(plain: PackedEncoder, device: torch.device) -> Forward:
    # Triton comes only with CUDA builds of torch.
    from adaptdel_bench.classifiers.transformer.triton_attention import TritonAttention

    encoder = copy.copy(plain)
    encoder.attention_for = TritonAttention
    encoder.finish = torch.compile(finish_layer)
    with torch.cuda.device(device):
        graphed = GraphedEncoder(encoder, CudaCapture())

    def forward(batch: PackedTokens, noise: Tensor | None = None) -> Tensor:
        # Kernels and graphs go to the current device, not to that of their tensors.
        with torch.cuda.device(device):
            return graphed(batch, noise)

    return forward
