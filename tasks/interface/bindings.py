"""The prototypes in `_ffi.py`, the ctypes bindings of Google's wheels. The file is never run."""

import ast
import warnings
from collections.abc import Collection

from .c_types import only_what_is_used
from .record import Declarations

BINDINGS = "_ffi.py"

_C_NAMES = {
    "c_void_p": "void *",
    "c_char_p": "char *",
    "c_bool": "bool",
    "c_char": "char",
    "c_byte": "signed char",
    "c_int8": "signed char",
    "c_ubyte": "unsigned char",
    "c_uint8": "unsigned char",
    "c_short": "short",
    "c_int16": "short",
    "c_ushort": "unsigned short",
    "c_uint16": "unsigned short",
    "c_int": "int",
    "c_int32": "int",
    "c_uint": "unsigned int",
    "c_uint32": "unsigned int",
    "c_long": "long",
    "c_longlong": "long",
    "c_int64": "long",
    "c_ssize_t": "long",
    "c_ulong": "unsigned long",
    "c_ulonglong": "unsigned long",
    "c_uint64": "unsigned long",
    "c_size_t": "unsigned long",
    "c_float": "float",
    "c_double": "double",
}


class _UnknownForm(Exception):
    """Its argument is the node that could not be read."""


def read_bindings(source: bytes, exported: Collection[str]) -> Declarations:
    """The prototypes of the functions in `exported`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # on its escapes, for one
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return Declarations(unread={BINDINGS: f"cannot be parsed as Python: {error}"})
    reader = _Reader(tree)
    prototypes = reader.found.prototypes.setdefault(BINDINGS, {})
    for function, parts in _assignments(tree, reader.found.unread).items():
        if function in exported and "argtypes" in parts:
            try:
                prototypes[function] = reader.prototype(parts.get("restype"), parts["argtypes"])
            except _UnknownForm as error:
                reader.found.unread[function] = (
                    f"cannot be read: it has `{ast.unparse(error.args[0])}`"
                )
    return only_what_is_used(reader.found)


def _assignments(tree: ast.Module, unread: dict[str, str]) -> dict[str, dict[str, ast.expr]]:
    """The value of each `lib.FUNCTION.argtypes` and `lib.FUNCTION.restype`."""
    values: dict[ast.AST, ast.expr] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            values.update(dict.fromkeys(node.targets, node.value))
    assigned: dict[str, dict[str, ast.expr]] = {}
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Attribute(attr=function), "argtypes" | "restype" as part):
                value = values.get(node)
                first = value and assigned.setdefault(function, {}).setdefault(part, value)
                if not value or not first or ast.dump(first) != ast.dump(value):
                    unread[function] = f"cannot be read: its {part} is not set in one assignment"
            case ast.Attribute(attr="argtypes" | "restype"):
                unread[ast.unparse(node)] = "cannot be read: it does not name its function"
    return {function: parts for function, parts in assigned.items() if function not in unread}


class _Reader:
    """Writes ctypes' types as C. Those that the module defines keep their names."""

    def __init__(self, module: ast.Module) -> None:
        self.found = Declarations()
        self._definitions: dict[str, ast.expr | ast.ClassDef] = {}
        for node in module.body:
            match node:
                case ast.ClassDef(name=name):
                    self._definitions[name] = node
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    self._definitions[name] = value

    def prototype(self, result: ast.expr | None, arguments: ast.expr) -> str:
        """Upstream states no result for a function that has none."""
        if not isinstance(arguments, ast.List | ast.Tuple):
            raise _UnknownForm(arguments)
        return f"{self._type(result) if result else 'void'} ({self._list(arguments.elts)})"

    def _list(self, arguments: list[ast.expr]) -> str:
        return ", ".join(map(self._type, arguments)) or "void"

    def _type(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(None):
                return "void"
            case ast.Name(name) if name in self._definitions or name in self.found.typedefs:
                return self._named(name)
            case ast.Name(name) | ast.Attribute(attr=name) if name in _C_NAMES:
                return _C_NAMES[name]
            case ast.Call(ast.Name("POINTER") | ast.Attribute(attr="POINTER"), [pointee]):
                text = self._type(pointee)
                return f"{text}*" if text.endswith("*") else f"{text} *"
            case ast.Call(ast.Name("CFUNCTYPE") | ast.Attribute(attr="CFUNCTYPE"), [result, *rest]):
                return f"{self._type(result)} (*)({self._list(rest)})"
        raise _UnknownForm(node)

    def _named(self, name: str) -> str:
        """A definition is taken out as it is read, so that one which names itself is unknown."""
        if name in self.found.typedefs:
            return name
        match definition := self._definitions.pop(name):
            case ast.ClassDef(bases=[ast.Name("Structure") | ast.Attribute(attr="Structure")]):
                self.found.tags[f"struct {name}"] = self._fields(definition)
                text = f"struct {name}"
            case ast.ClassDef(bases=[base]):
                text = self._type(base)
            case ast.ClassDef():
                raise _UnknownForm(ast.Name(name))
            case _:
                text = self._type(definition)
        self.found.typedefs[name] = text
        return name

    def _fields(self, struct: ast.ClassDef) -> list[str]:
        match [node for node in struct.body if isinstance(node, ast.Assign)]:
            case [ast.Assign([ast.Name("_fields_")], ast.List(fields))]:
                return [self._field(field) for field in fields]
        raise _UnknownForm(ast.Name(struct.name))

    def _field(self, node: ast.expr) -> str:
        match node:
            case ast.Tuple([ast.Constant(str(name)), kind]):
                return f"{name}: {self._type(kind)}"
        raise _UnknownForm(node)
