"""What is said to a model in each step of the runner, and what it must answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ..elf.library import Library
from ..engine.c_api import (
    functions_lacking,
    is_revision_certain,
)
from ..text import listing
from .model import chat
from .model.network import PROMPT, TOOL_CALL, expected_text
from .runner import RunnerOutput, Step

_TINY_MODELS_CONVERSATION = {
    Step.STREAM: chat.FIRST_MESSAGE,
    Step.SECOND_TURN: chat.SECOND_MESSAGE,
    Step.SECOND_CONVERSATION: chat.FIRST_MESSAGE,
    Step.TOOL_CALL: chat.TOOL_MESSAGE,
    Step.CANCEL: chat.FIRST_MESSAGE,
}
_TINY_MODELS_ANSWERS = {
    Step.SESSION: expected_text(PROMPT),
    Step.STREAM: chat.FIRST_ANSWER,
    Step.SECOND_TURN: chat.SECOND_ANSWER,
}


@dataclass(frozen=True)
class UsersModel:
    name: str
    locate: Callable[[], Path]  # it may download, so it is called only once a run is certain
    prompt: str
    expect: re.Pattern[str] | None = None  # without it, any text will do


@dataclass(frozen=True)
class _Part:
    text: str = ""


@dataclass(frozen=True)
class _Call:
    function: object


@dataclass(frozen=True)
class _Reply:
    """A whole reply, or one chunk of a stream."""

    content: list[_Part] | str = ""
    channels: dict[str, str] = field(default_factory=dict)  # such as a model's thoughts
    tool_calls: list[_Call] = field(default_factory=list)


def why_no_conversation(runtime: Library) -> str | None:
    if lacking := functions_lacking(runtime, conversations=True):
        return f"{runtime.name} lacks {listing(lacking, 2)}"
    if not is_revision_certain(runtime):
        return f"the exports of {runtime.name} are no release's, and do not tell how to call it"
    return None


def prompts_for(runtime: Library, users_model: UsersModel | None) -> dict[Step, str]:
    """The steps that this runtime has the functions for. The first gives the report's text."""
    has_sessions = not functions_lacking(runtime, sessions=True)
    has_conversations = not why_no_conversation(runtime)
    if users_model and has_conversations:
        steps = [Step.STREAM, Step.SECOND_CONVERSATION, Step.RESTART, Step.CONSTRAINED]
        return dict.fromkeys(steps, users_model.prompt)
    if users_model and has_sessions:
        return dict.fromkeys([Step.SESSION, Step.RESTART], users_model.prompt)
    prompts = {}
    if has_sessions:
        prompts = dict.fromkeys([Step.SESSION, Step.RESTART, Step.SAMPLERS], PROMPT)
    if has_conversations:
        prompts |= _TINY_MODELS_CONVERSATION
        prompts.setdefault(Step.RESTART, chat.FIRST_MESSAGE)
    return prompts


def text_of(step: Step, output: RunnerOutput) -> str | None:
    """None if the step did not get as far as an answer that can be read."""
    if step not in output.replies:
        return None
    if step.uses_a_session(output.replies):
        return "".join(output.replies[step])
    try:
        replies = _replies(step, output)
    except msgspec.DecodeError:
        return None
    text = thoughts = ""
    for reply in replies:
        thoughts += "".join(reply.channels.values())
        if isinstance(reply.content, str):
            text += reply.content
        else:
            text += "".join(part.text for part in reply.content)
    return text or thoughts  # a model that thinks first may not get further within the cap


def _replies(step: Step, output: RunnerOutput) -> list[_Reply]:
    return [msgspec.json.decode(each, type=_Reply) for each in output.replies[step]]


def wrong_answer(step: Step, output: RunnerOutput, users_model: UsersModel | None) -> str | None:
    """A clause that says what is wrong with the answer of a step that came to its end."""
    if step is Step.CONSTRAINED:  # a model is free to answer as it likes
        return None
    if step is Step.CANCEL:
        if "CANCELLED" in (output.cancelled or ""):
            return None
        return _differs("the stream was not cancelled", "CANCELLED", output.cancelled)
    if step is Step.SAMPLERS:
        wrong = [text for text in output.replies[step] if text != expected_text(PROMPT)]
        return _differs("the text is wrong", expected_text(PROMPT), wrong[0]) if wrong else None
    text = text_of(step, output)
    if text is None:
        return f"the reply is not a message: {''.join(output.replies[step])!r}"
    if step is Step.SECOND_CONVERSATION:
        return _differs("the text differs from the first", text_of(Step.STREAM, output), text)
    if step is Step.RESTART:
        first = text_of(next(iter(output.replies)), output)
        return _differs("the text differs from the first engine's", first, text)
    if users_model:
        return _unexpected(users_model, text)
    if step is Step.TOOL_CALL:
        calls = [call.function for reply in _replies(step, output) for call in reply.tool_calls]
        return _differs("the tool call is wrong", [TOOL_CALL], calls)
    return _differs("the text is wrong", _TINY_MODELS_ANSWERS[step], text)


def _differs(problem: str, expected: object, actual: object) -> str | None:
    if actual == expected:
        return None
    return f"{problem}.\nexpected {expected!r}\nactual   {actual!r}"


def _unexpected(users_model: UsersModel, text: str) -> str | None:
    if users_model.expect and not users_model.expect.search(text):
        return f"the text does not match.\nexpected {users_model.expect.pattern}\nactual   {text!r}"
    return None if text else "it gave no text."
