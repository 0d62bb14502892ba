"""What the command line asks of our tasks. doit tells a task creator nothing of it."""

import fnmatch
from collections.abc import Collection, Sequence

import msgspec
from doit.cmd_base import DodoTaskLoader
from doit.cmd_run import Run
from doit.cmdparse import CmdOption, CmdParse, CmdParseError
from doit.exceptions import InvalidCommand

from ..targets import advice_for_unknown_target, find_target
from .usage import STAGES


class Request(msgspec.Struct, frozen=True):
    words: tuple[str, ...]  # the names of tasks, ours and the user's, and their patterns
    always: bool  # -a

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Request":
        definitions = (*Run.base_options, *Run.cmd_options, *DodoTaskLoader.cmd_options)
        parser = CmdParse([CmdOption(definition) for definition in definitions])
        words = [word for word in arguments if word.startswith("-") or "=" not in word]
        try:
            options, words = parser.parse(words)
            if words[:1] == ["run"]:
                options, words = parser.parse(words[1:])
        except CmdParseError:  # doit itself will say what is wrong
            return cls(tuple(words), always=False)
        if options["num_process"] < 0:  # doit would run nothing, and exit with 0
            raise InvalidCommand(f"`-n {options['num_process']}` is not supported: give 0 or more.")
        return cls(tuple(words), options["always"])

    def aliases(self) -> dict[str, str]:
        """The words that name a task by another spelling of its target, each with that task."""
        aliases = {}
        for word in self.words:
            stage, _, spelling = word.partition(":")
            target = find_target(spelling)
            if stage in STAGES and target and spelling != target.name:
                aliases[word] = f"{stage}:{target.name}"
        return aliases

    def select(self, names: Collection[str]) -> set[str]:
        """Those of our subtasks, `names`, that are asked for. With no word, the default ones."""
        aliases = self.aliases()
        selected: set[str] = set()
        for word in self.words or ["package"]:
            pattern = aliases.get(word, word)
            found = fnmatch.filter(names, pattern) or fnmatch.filter(names, f"{pattern}:*")
            # doit would take a pattern that selects nothing as done.
            if not found and word.partition(":")[0] in STAGES:
                stage, _, _ = word.partition(":")
                advice = advice_for_unknown_target(word, fnmatch.filter(names, f"{stage}:*"))
                raise InvalidCommand(f"'{word}' selects no task of this pins.yaml. {advice}")
            selected.update(found)
        return selected
