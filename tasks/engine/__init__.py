"""What the LiteRT-LM engine offers and asks for: its C API, samplers, plug-ins and CPU."""

from .runtime import ENTRY_POINT, SAMPLERS, find_any_runtime, find_runtime, runtime_name, samplers

__all__ = [
    "ENTRY_POINT",
    "SAMPLERS",
    "find_any_runtime",
    "find_runtime",
    "runtime_name",
    "samplers",
]
