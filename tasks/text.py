"""Making users' text safe to show, and the small phrases that messages share."""

import difflib
import re
from collections.abc import Iterable, Sequence

_COLON_COMMAND = re.compile(r"^(\s*)::", re.MULTILINE)  # as in GitHub's "::error::"


def one_line(text: str) -> str:
    """Replace line ends, terminal escapes and other unprintable characters with Python escapes."""
    return "".join(map(_visible, text))


def _visible(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode("ascii")


def printable(text: str) -> str:
    """Keep the lines of `text`, but let no terminal or CI runner take them for commands."""
    text = "\n".join(one_line(line) for line in text.split("\n"))
    text = _COLON_COMMAND.sub(r"\1: :", text)
    return text.replace("##[", "# #[")


def listing(names: Iterable[str], most: int = 8) -> str:
    """The first `most` names, separated by commas, and a count of the rest."""
    items = list(names)
    text = ", ".join(items[:most])
    if len(items) > most:
        text += f" and {len(items) - most} more"
    return text


def suggest(word: str, valid: Iterable[str]) -> str:
    """The next step after a name that is not one of `valid`."""
    names = list(valid)
    if not names:
        return "There is none to choose from."
    choices = f"Valid here: {listing(names, 30)}."
    if close := nearest(word, names):
        return f"Did you mean '{close}'? {choices}"
    return choices


def nearest(word: str, names: Sequence[str]) -> str | None:

    bare_names = {name.lstrip("-"): name for name in names}  # all options have the dashes alike
    matches = difflib.get_close_matches(word.lstrip("-"), bare_names, n=1, cutoff=0.5)
    return bare_names[matches[0]] if matches else None


def size_text(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    if size < 1e6:
        return f"{size / 1e3:.1f} kB"
    return f"{size / 1e6:.1f} MB"


def last_lines(output: str, count: int = 20) -> str:
    """The end of a program's output, indented for quoting in a message."""
    lines = output.expandtabs().strip().splitlines()
    return "\n".join(f"  {line}" for line in lines[-count:])
