"""Faster linear layers for x86 processors, through oneDNN."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_BLOCK = 64
_LEVELS = 63  # seven bits, because AVX2's 16-bit sums saturate on eight
_TYPICAL_ROWS = 128


def is_x86() -> bool:
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


def replace_linears(layers: nn.Module, make: Callable[[nn.Linear], nn.Module]) -> None:
    for parent in [module for module in layers.modules() if not isinstance(module, nn.Linear)]:
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear):
                setattr(parent, name, make(child))


class Prepacked(nn.Module):
    """The same float32 sums, from weights laid out once instead of on every call."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self._bias = linear.bias

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, "none", [], "")
        return y


class Int8(nn.Module):
    """Eight-bit weights and seven-bit inputs. The first call is exact, and calibrates the rest.

    A few input channels are far larger than the others, and plain rounding would lose the small ones.
    So inputs are centred, balanced against the weights, mixed by a Hadamard rotation and scaled token by
    token. The weights undo each step.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._exact: nn.Linear | None = linear
        self._rotation = torch.ones(1, 1)
        while len(self._rotation) < _BLOCK and linear.in_features % (2 * len(self._rotation)) == 0:
            self._rotation = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, self._rotation)

    def forward(self, x: Tensor) -> Tensor:
        if self._exact is not None:
            exact, self._exact = self._exact, None
            self._calibrate(exact, x.flatten(0, -2)[2:])  # the first tokens are outliers by design
            return exact.forward(x)
        rows = self._rotate(torch.addcmul(self._shift, x, self._balance).flatten(0, -2))
        step = torch.maximum(rows.amax(1, True), -rows.amin(1, True)).clamp_min_(1e-12) / _LEVELS
        levels = rows.div_(step).add_(_LEVELS + 1.5).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _LEVELS + 1, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, y, step, out=y).view(*x.shape[:-1], -1)

    def _calibrate(self, linear: nn.Linear, sample: Tensor) -> None:
        mean, variance = sample.mean(0), sample.var(0)
        spread = (variance + 0.1 * variance.median()).sqrt().clamp_min(1e-6)
        self._balance = (linear.weight.square().mean(0).sqrt().clamp_min(1e-6) / spread).sqrt()
        self._shift = -mean * self._balance
        self._bias = linear(mean)
        weight = self._rotate(linear.weight / self._balance)
        scale = weight.abs().amax(1).clamp_min(1e-12) / 127
        packed = torch.ops.onednn.qlinear_prepack(weight.div_(scale[:, None]).round_().to(torch.int8), None)
        self._weight = (packed, scale, torch.zeros(len(scale), dtype=torch.long))

    def _rotate(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, len(self._rotation)) @ self._rotation).view(rows.shape)
