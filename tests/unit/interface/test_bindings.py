"""Prototypes from a wheel's ctypes bindings."""

import pytest
from litert_bundler.interface.baseline import Declarations
from litert_bundler.interface.bindings import read_bindings
from litert_bundler.interface.c_types import TypeComparison

SOURCE = b"""
import ctypes
raise SystemExit("this file must never be run")

class text(ctypes.c_char_p):
  def from_param(cls, value): return value

class Input(ctypes.Structure):
  _fields_ = [("kind", ctypes.c_int32), ("data", ctypes.c_void_p)]

CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_bool)
LOOP = ctypes.POINTER(LOOP)

def set_up(lib):
  lib.send.argtypes = [text, ctypes.POINTER(Input), CALLBACK, ctypes.c_size_t]
  lib.send.restype = ctypes.POINTER(ctypes.c_void_p)
  lib.stop.argtypes = []
  lib.trimmed.argtypes = []
  lib.vague.restype = ctypes.c_int
  lib.spread.argtypes = [ctypes.c_int] * 2
  lib.looped.argtypes = [LOOP]
  lib.grown.argtypes = []
  lib.grown.argtypes += [ctypes.c_int]
  lib.twice.argtypes = []
  lib.twice.argtypes = [ctypes.c_int]
  for each in (lib.one, lib.two):
    each.argtypes = []
  for each in functions():
    each.argtypes = []
"""


def test_each_form_is_read_or_listed():
    exported = {"send", "stop", "vague", "spread", "looped", "grown", "twice", "two"}
    found = read_bindings(SOURCE, exported)
    assert found.functions == {
        "send": "void ** (const char *, LiteRtLmInput *, LiteRtLmCallback, size_t)",
        "two": "void (void)",
        "stop": "void (void)",
    }
    assert found.typedefs == {
        "LiteRtLmCallback": "void (*)(void *, bool)",
        "LiteRtLmInput": "struct LiteRtLmInput",
        "int32_t": "int",
        "size_t": "unsigned long",
    }
    assert found.tags == {"struct LiteRtLmInput": ["kind: int32_t", "data: void *"]}
    assert found.unread.keys() == {"each.argtypes", "spread", "looped", "grown", "twice"}
    assert found.unread["spread"] == "cannot be read: it has `[ctypes.c_int] * 2`"


@pytest.mark.parametrize("source", [b"def (", b"\xff\0"])
def test_a_file_that_is_not_python_is_listed(source):
    assert list(read_bindings(source, {"f"}).unread) == ["_ffi.py"]


def test_a_baseline_with_pythons_names_still_compares():
    """Baselines of the first release that wrote them."""
    typedefs = {"text": "char *", "CALLBACK": "void (*)(void *, bool)", "Input": "struct Input"}
    old = Declarations(typedefs=typedefs, tags={"struct Input": ["kind: int", "data: void *"]})
    new = read_bindings(SOURCE, {"send"})
    recorded = "void ** (text, Input *, CALLBACK, unsigned long)"
    assert TypeComparison(old, new).of_function(recorded, new.functions["send"]) is None
