"""Which device to read on, and in which precision."""

import torch

from agentguard.errors import AgentGuardError
from agentguard.intent.runtime.cpu import is_x86

_DTYPES = ("float32", "bfloat16", "float16", "int8")
_BFLOAT16 = ("avx512_bf16", "amx_bf16", "bf16")
"""The processor features, on x86 and arm64, without which bfloat16 is slower than float32."""


def pick_device(device: str | None = None) -> torch.device:
    """The named device, else CUDA or MPS where there is one, else the CPU."""
    try:
        chosen = torch.device(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        torch.empty(0, device=chosen)
    except (RuntimeError, AssertionError):
        raise AgentGuardError(f"There is no device {device!r} here. Try cpu, cuda or mps.") from None
    return chosen


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself multiplies in bfloat16."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    native = device.type == "cpu" and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    return bool(native) and any(map(torch.cpu.get_capabilities().get, _BFLOAT16))


def runs_int8(device: str | None) -> bool:
    return pick_device(device).type == "cpu" and is_x86()


def require_dtype(dtype: str | None, device: str | None) -> None:
    if dtype is not None and dtype not in _DTYPES:
        raise AgentGuardError(f"Unknown dtype {dtype!r}. Use one of {', '.join(_DTYPES)}.")
    if dtype == "int8" and not runs_int8(device):
        raise AgentGuardError("int8 runs only on an x86 CPU. Choose another dtype or device.")
