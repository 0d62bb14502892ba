"""Prototypes from a wheel's ctypes bindings."""

import pytest
from litert_bundler.interface.bindings import read_bindings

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
"""


def test_each_form_is_read_or_listed():
    found = read_bindings(SOURCE, {"send", "stop", "vague", "spread", "looped", "grown", "twice"})
    assert found.functions == {
        "send": "void ** (text, Input *, CALLBACK, unsigned long)",
        "stop": "void (void)",
    }
    assert found.typedefs == {
        "CALLBACK": "void (*)(void *, bool)",
        "Input": "struct Input",
        "text": "char *",
    }
    assert found.tags == {"struct Input": ["kind: int", "data: void *"]}
    assert found.unread.keys() == {"each.argtypes", "spread", "looped", "grown", "twice"}
    assert found.unread["spread"] == "cannot be read: it has `[ctypes.c_int] * 2`"


@pytest.mark.parametrize("source", [b"def (", b"\xff\0"])
def test_a_file_that_is_not_python_is_listed(source):
    assert list(read_bindings(source, {"f"}).unread) == ["_ffi.py"]
