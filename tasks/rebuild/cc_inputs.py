"""The paths that decide what a `cc` build makes: where a file was read, or looked for.

The compiler lists the headers that it read, but not where it looked in vain. zig's list of the
linker's inputs leaves out scripts and response files. So the searches are repeated here. A path too
many costs one needless build, while a path too few would leave a stale library.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from ..host.toolchain.compiler import ObjectFile

_LITERAL_INCLUDE = re.compile(
    rb'\b(?:include|include_next|import|embed|incbin|__has_include(?:_next)?)[\s(]*["<]([^">\n]+)'
)
_COMPUTED_INCLUDE = re.compile(rb"#\s*include\s+\w")
_LIBRARY_FOLDER_OPTIONS = ("-L", "--library-path", "SEARCH_DIR")
_LIBRARY_OPTIONS = ("-l", "--library")
_JOINED_OPTIONS = ("-L", "-l", "-T", "-include", "-imacros")
_THIN_ARCHIVE = b"!<thin>\n"
_BINARY_FORMATS = (b"\x7fELF", b"!<arch>\n", b"BC\xc0\xde")


def header_paths(compiled: ObjectFile, installation: Path) -> set[Path]:
    """Each header's name in each of the user's folders where the compiler could look for it."""
    names = set()
    for header in compiled.inputs:
        for folder in compiled.search_path:
            if header.is_relative_to(folder):
                names.add(header.relative_to(folder))
    folders = [each for each in compiled.search_path if not each.is_relative_to(installation)]
    paths = _in_each(folders, names)
    for file in compiled.inputs:
        if file.is_relative_to(installation):
            continue
        text = file.read_bytes()
        spelled = {Path(os.fsdecode(name)) for name in _LITERAL_INCLUDE.findall(text)}
        if _COMPUTED_INCLUDE.search(text):
            spelled |= names
        paths |= _in_each([file.parent, *folders], spelled)
    return paths


def flag_paths(flags: Sequence[str], root: Path, header_folders: Iterable[Path]) -> set[Path]:
    """The files that flags lead to, and the other paths at which those names are searched for.

    The arguments in a response file or a linker script are followed as the flags are.
    """
    arguments = list(_split_options(flags))
    folders = {root, *header_folders}
    followed: set[str] = set()
    while True:
        paths = _paths_of(arguments, root, folders)
        new_files = {os.path.realpath(path): path for path in paths if os.path.isfile(path)}
        for real_path in followed:
            new_files.pop(real_path, None)
        if not new_files:
            return paths
        followed.update(new_files)
        for file in sorted(new_files.values()):
            if named := _arguments_in(file):
                arguments += _split_options(named)
                folders.add(file.parent)


def _paths_of(arguments: Sequence[str], root: Path, other_folders: set[Path]) -> set[Path]:
    library_folders = []
    libraries = []
    for option, value in pairwise(arguments):
        if option in _LIBRARY_FOLDER_OPTIONS:
            library_folders.append(root / value)
        elif option in _LIBRARY_OPTIONS and value.startswith(":"):
            libraries.append(value.removeprefix(":"))
        elif option in _LIBRARY_OPTIONS:
            libraries += [f"lib{value}.so", f"lib{value}.a"]
    paths = _in_each(library_folders, libraries)
    for argument in set(arguments):
        candidates = _in_each([*other_folders, *library_folders], [argument])
        if any(map(os.path.isfile, candidates)):
            paths |= candidates
    return paths


def _split_options(arguments: Iterable[str]) -> Iterator[str]:
    """Separates options from their values: -Wl,-Lx,--script=y gives -L x --script y."""
    for argument in arguments:
        if argument.startswith(("-Wl,", "-Wp,", "-Wa,")):
            yield from _split_options(argument.split(",")[1:])
        elif argument.startswith(_JOINED_OPTIONS):
            option = next(filter(argument.startswith, _JOINED_OPTIONS))
            yield from filter(None, [option, argument.removeprefix(option)])
        elif argument.startswith("-") and "=" in argument:
            yield from argument.split("=", 1)
        elif argument != "-Xlinker":
            yield argument.removeprefix("@")


def _arguments_in(file: Path) -> list[str]:
    """The words of a text file, or the members of a thin archive. Other files name nothing."""
    with file.open("rb") as stream:
        start = stream.read(len(_THIN_ARCHIVE))
        if start.startswith(_BINARY_FORMATS):
            return []
        text = os.fsdecode(start + stream.read())
    if start == _THIN_ARCHIVE:
        return re.findall(r"([^\n\0]+)/(?=\n)", text)
    if "\0" in text:
        return []
    as_linker_script = [each.strip('"') for each in re.findall(r'"[^"\n]*"|[^\s(),;]+', text)]
    try:
        return shlex.split(text) + as_linker_script
    except ValueError:  # A quote is not closed, so it is no response file.
        return as_linker_script


def _in_each(folders: Sequence[Path], names: Iterable[str | Path]) -> set[Path]:
    paths = set()
    for name in names:
        for folder in folders:
            if _could_be_file(folder / name):
                paths.add(folder / name)
    return paths


def _could_be_file(path: Path) -> bool:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except (OSError, ValueError):  # such as an argument that is too long to be a name
        return False
    return path.is_file()
