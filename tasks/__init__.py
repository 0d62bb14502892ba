"""Turns pinned LiteRT-LM runtime files into one verified archive per ABI."""

from . import posix_only as posix_only

__version__ = "0.1.0"
