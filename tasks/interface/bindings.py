"""The prototypes in `_ffi.py`, the ctypes bindings of Google's wheels. The file is never run."""

import ast
import functools
import warnings
from collections.abc import Collection

from .baseline import Declarations
from .c_types import only_what_is_used

BINDINGS = "_ffi.py"

_C_NAMES = {
    "c_void_p": "void *",
    "c_char_p": "const char *",  # ctypes passes Python's bytes, which must not be written to
    "c_bool": "bool",
    "c_char": "char",
    "c_byte": "signed char",
    "c_ubyte": "unsigned char",
    "c_short": "short",
    "c_ushort": "unsigned short",
    "c_int": "int",
    "c_uint": "unsigned int",
    "c_long": "long",
    "c_ulong": "unsigned long",
    "c_longlong": "long long",
    "c_ulonglong": "unsigned long long",
    "c_float": "float",
    "c_double": "double",
    "c_ssize_t": "ptrdiff_t",
    "c_size_t": "size_t",
    **{
        f"c_{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)
    },
}
STANDARD_TYPEDEFS = {  # on every target
    "int8_t": "signed char",
    "uint8_t": "unsigned char",
    "int16_t": "short",
    "uint16_t": "unsigned short",
    "int32_t": "int",
    "uint32_t": "unsigned int",
    "int64_t": "long",
    "uint64_t": "unsigned long",
    "ptrdiff_t": "long",
    "size_t": "unsigned long",
}
_PREFIX = "LiteRtLm"  # of upstream's own types


class _UnknownForm(Exception):
    """Its argument is the node that could not be read."""


def read_bindings(source: bytes, exported: Collection[str]) -> Declarations:
    """The prototypes of the functions in `exported`. Callers share it, and never edit it."""
    return _read_bindings(source, frozenset(exported))


@functools.lru_cache(maxsize=4)  # Every target's wheel has the same file, and two steps read it.
def _read_bindings(source: bytes, exported: frozenset[str]) -> Declarations:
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
    found = only_what_is_used(reader.found)
    found.tags |= _enums(tree)  # The prototypes take them as int, so none leads to them.
    return found


def _camel_case(name: str) -> str:
    return name.title().replace("_", "") if name.isupper() else name


def _type_name(name: str) -> str:
    """As upstream's headers spell it: STREAM_CALLBACK_TYPE is LiteRtLmStreamCallback."""
    return _PREFIX + _camel_case(name.removesuffix("_TYPE")).removeprefix(_PREFIX)


def _enums(module: ast.Module) -> dict[str, list[str]]:
    """Each IntEnum, with those of its members that are plain numbers."""
    enums = {}
    for node in module.body:
        match node:
            case ast.ClassDef(name, [ast.Name("IntEnum") | ast.Attribute(attr="IntEnum")]):
                stem = _type_name(name).removesuffix("Code")  # as in kLiteRtLmStatusOk
                members = [
                    f"k{stem}{_camel_case(member)}: {value}"
                    for member, value in filter(None, map(_enumerator, node.body))
                ]
                if members:
                    enums[f"enum {_type_name(name)}"] = ["(size): 32 bits", *members]
    return dict(sorted(enums.items()))


def _enumerator(node: ast.stmt) -> tuple[str, int] | None:
    match node:
        case ast.Assign([ast.Name(name)], ast.Constant(int(value))):
            return name, int(value)
        case ast.Assign([ast.Name(name)], ast.UnaryOp(ast.USub(), ast.Constant(int(value)))):
            return name, -value
    return None


def _assignments(tree: ast.Module, unread: dict[str, str]) -> dict[str, dict[str, ast.expr]]:
    """The value of each `lib.FUNCTION.argtypes` and `lib.FUNCTION.restype`."""
    values: dict[ast.AST, ast.expr] = {}
    functions: dict[ast.AST, list[str]] = {}  # that an expression stands for
    parts = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets, value):
                values.update(dict.fromkeys(targets, value))
            case ast.For():
                functions |= _loop_variables(node)
            case ast.Attribute(attr="argtypes" | "restype"):
                parts.append(node)
            case ast.Attribute(attr=function):
                functions[node] = [function]
    assigned: dict[str, dict[str, ast.expr]] = {}
    for part in parts:
        if part.value not in functions:
            unread[ast.unparse(part)] = "cannot be read: it does not name its function"
        for function in functions.get(part.value, ()):
            given = values.get(part)
            first = given and assigned.setdefault(function, {}).setdefault(part.attr, given)
            if (
                not given
                or not first
                or (first is not given and ast.dump(first) != ast.dump(given))
            ):
                unread[function] = f"cannot be read: its {part.attr} is not set in one assignment"
    return {function: each for function, each in assigned.items() if function not in unread}


def _loop_variables(loop: ast.For) -> dict[ast.AST, list[str]]:
    """In `for each in (lib.a, lib.b): each.restype = ...`, `each` stands for a and b."""
    if not isinstance(loop.target, ast.Name) or not isinstance(loop.iter, ast.Tuple | ast.List):
        return {}
    names = [item.attr for item in loop.iter.elts if isinstance(item, ast.Attribute)]
    if len(names) != len(loop.iter.elts):
        return {}
    uses: dict[ast.AST, list[str]] = {}
    for statement in loop.body:
        match statement:
            case ast.Assign([ast.Attribute(ast.Name(loop.target.id) as use)]):
                uses[use] = names
    return uses


class _Reader:
    """Writes ctypes' types as C. The module's own structs and callbacks become typedefs."""

    def __init__(self, module: ast.Module) -> None:
        self.found = Declarations(typedefs=dict(STANDARD_TYPEDEFS))
        self._texts: dict[str, str] = {}  # of the definitions that have been read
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
        returned = self._type(result) if result else "void"
        if result and "(" in returned:  # C writes that prototype inside out.
            raise _UnknownForm(result)
        return f"{returned} ({self._list(arguments.elts)})"

    def _list(self, arguments: list[ast.expr]) -> str:
        return ", ".join(map(self._type, arguments)) or "void"

    def _type(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(None):
                return "void"
            case ast.Name(name) if name in self._definitions or name in self._texts:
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
        if name in self._texts:
            return self._texts[name]
        match definition := self._definitions.pop(name):
            case ast.ClassDef(bases=[ast.Name("Structure") | ast.Attribute(attr="Structure")]):
                text = f"struct {_type_name(name)}"
                self.found.tags[text] = self._fields(definition)
            case ast.ClassDef(bases=[base]):
                text = self._type(base)
            case ast.ClassDef():
                raise _UnknownForm(ast.Name(name))
            case _:
                text = self._type(definition)
        if text.startswith("struct ") or "(" in text:
            self.found.typedefs[_type_name(name)] = text
            text = _type_name(name)
        self._texts[name] = text
        return text

    def _fields(self, struct: ast.ClassDef) -> list[str]:
        match [node for node in struct.body if isinstance(node, ast.Assign)]:
            case [ast.Assign([ast.Name("_fields_")], ast.List(fields))]:
                return [self._field(field) for field in fields]
        raise _UnknownForm(ast.Name(struct.name))

    def _field(self, node: ast.expr) -> str:
        match node:
            case ast.Tuple([ast.Constant(str(name)), kind]) if name.isidentifier():
                return f"{name}: {self._type(kind)}"
        raise _UnknownForm(node)
