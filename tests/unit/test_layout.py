"""The layout of the source tree, as CONTRIBUTING.md gives it."""

import ast
import graphlib
import re
import tomllib
from importlib.util import resolve_name

from workspace import CHECKOUT

SOURCE = CHECKOUT / "tasks"
LAYERS = [
    {"__main__"},
    {"cli", "doit_commands"},
    {"graph"},
    {"ci"},
    {"bump", "examine", "gpu"},
    {"pipeline"},
    {"fetch", "rebuild", "patch", "verify", "package"},
    {"smoke", "interface"},
    {"loader"},
    {"engine"},
    {"elf", "pins", "manifests", "findings"},
    {"host"},
    {"addresses", "errors", "posix_only", "targets", "text", "__version__", "__init__"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def imports_of(path):
    """The full name of all that a file imports, inside functions too."""
    package = ".".join(["litert_bundler", *path.relative_to(SOURCE).parts[:-1]])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_by_part():
    found = {}
    for path in SOURCE.rglob("*.py"):
        part = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        found.setdefault(part, set()).update(imports_of(path))
    return found


def test_imports_point_down_and_make_no_cycle():
    graph = {}
    for part, names in imports_by_part().items():
        ours = {name.split(".")[1] for name in names if name.startswith("litert_bundler.")}
        graph[part] = ours - {part}
        assert [other for other in ours if DEPTH[other] < DEPTH[part]] == [], part
    assert "pipeline" in graph["graph"]
    graphlib.TopologicalSorter(graph).prepare()  # raises on a cycle within a layer


def test_the_manual_has_the_same_layers():
    page = (CHECKOUT / "CONTRIBUTING.md").read_text()
    table = page.split("\n## ")[1]
    documented = []
    for first_cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE):
        documented.append(set(re.findall(r"`(\w+)", first_cell)))
    assert documented == [layer - {"__version__", "__init__"} for layer in LAYERS[1:]]


def test_only_the_top_two_layers_import_doit():
    users = set()
    for part, names in imports_by_part().items():
        if any(name.split(".")[0] == "doit" for name in names):
            users.add(part)
    assert users == {"cli", "doit_commands", "graph"}


def test_no_init_file_holds_logic():
    for path in SOURCE.rglob("__init__.py"):
        kinds = {type(node) for node in ast.parse(path.read_text()).body}
        assert kinds <= {ast.Expr, ast.ImportFrom, ast.Assign}, path


def test_pyproject_lists_every_package():
    listed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {path.parent for path in SOURCE.rglob("__init__.py")} | {SOURCE / "data"}
    names = {".".join(["litert_bundler", *folder.relative_to(SOURCE).parts]) for folder in folders}
    assert set(listed["packages"]) == names
