"""Faster linear layers for x86 processors, through oneDNN."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

_BLOCK = 64
_LEVELS = 63  # seven bits, because AVX2's 16-bit sums saturate on eight
_TYPICAL_ROWS = 128
_OUTLIERS = 2  # a model's first tokens have huge activations by design
_PIECE = 2**19  # weights; converting a whole matrix at once would spend its time on page faults


def is_x86() -> bool:
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


def replace_linears(layers: nn.Module, make: Callable[[nn.Linear], nn.Module]) -> None:
    for parent in [module for module in layers.modules() if not isinstance(module, nn.Linear)]:
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear):
                setattr(parent, name, make(child))


class Prepacked(nn.Module):
    """The same sums, from weights laid out once instead of on every call."""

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
        self._exact: tuple[Tensor, Tensor | None] | None = (linear.weight.detach(), linear.bias)
        self._rotation = torch.ones(1, 1)
        while len(self._rotation) < _BLOCK and linear.in_features % (2 * len(self._rotation)) == 0:
            self._rotation = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5, self._rotation)

    def forward(self, x: Tensor) -> Tensor:
        if self._exact is not None:
            exact, self._exact = self._exact, None
            return self._calibrate(x.flatten(0, -2), *exact).view(*x.shape[:-1], -1)
        rows = self._rotate(torch.addcmul(self._shift, x, self._balance).flatten(0, -2))
        step = torch.maximum(rows.amax(1, True), -rows.amin(1, True)).clamp_min_(1e-12) / _LEVELS
        levels = rows.div_(step).add_(_LEVELS + 1.5).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _LEVELS + 1, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, y, step, out=y).view(*x.shape[:-1], -1)

    def _calibrate(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Quantise `weight`, which may be of any precision, and return the exact output for `x`."""
        pieces = torch.split(weight, max(1, _PIECE // weight.shape[1]))
        outputs, power = [], torch.zeros(weight.shape[1])
        for piece in map(Tensor.float, pieces):
            outputs.append(x @ piece.T)
            power += piece.square().sum(0) / len(weight)
        y = torch.cat(outputs, 1) + (0 if bias is None else bias.float())

        variance = x[_OUTLIERS:].var(0)
        spread = (variance + 0.1 * variance.median()).sqrt().clamp_min(1e-6)
        self._balance = (power.sqrt().clamp_min(1e-6) / spread).sqrt()
        self._shift = -x[_OUTLIERS:].mean(0) * self._balance
        self._bias = y[_OUTLIERS:].mean(0)

        levels, scales = zip(*map(self._quantise, pieces), strict=True)
        packed = torch.ops.onednn.qlinear_prepack(torch.cat(levels), None)
        self._weight = (packed, torch.cat(scales), torch.zeros(len(weight), dtype=torch.long))
        return y

    def _quantise(self, piece: Tensor) -> tuple[Tensor, Tensor]:
        rows = self._rotate(piece / self._balance)
        scale = rows.abs().amax(1).clamp_min(1e-12) / 127
        return rows.div_(scale[:, None]).round_().to(torch.int8), scale

    def _rotate(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, len(self._rotation)) @ self._rotation).view(rows.shape)
