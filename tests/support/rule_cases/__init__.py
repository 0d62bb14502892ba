"""For each rule, a real file that fails it and a close neighbour that passes.

Each theme's module adds its cases to CASES when it is imported.
"""

from . import linking, litert, os_versions, pages, plugins, structure
from .registry import CASES

__all__ = ["CASES", "linking", "litert", "os_versions", "pages", "plugins", "structure"]
