"""Turns pinned LiteRT-LM runtime files into one verified archive per ABI."""

__version__ = "0.1.0"
