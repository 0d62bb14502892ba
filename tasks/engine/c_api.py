"""The revisions of LiteRT-LM's C API. They share function names, so a mix-up crashes."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..elf.library import Library

PREFIX = "litert_lm_"


@dataclass(frozen=True)
class ApiRevision:
    """One change to the C API. A runtime that has it has all the earlier ones too."""

    since: str  # the first release with it
    change: str
    family: str  # how inputs and results are passed, as `diff --json` names it
    trait: str = ""  # the name by which data/runner/ knows the change
    markers: tuple[str, ...] = ()  # functions that came with it; one is enough to tell it by
    # The functions whose prototype it changed. Within a family those are few, and are known.
    changed: tuple[str, ...] = ()
    # Where the next revision has the same family, only the lack of its markers tells them apart,
    # and those may have been trimmed. So the runtime must have as many functions as upstream's.
    function_count: int | None = None
    # Prototypes that are known to hold from this release on, by which a header is told to be stale.
    prototypes: tuple[tuple[str, str], ...] = ()
    # The functions that the runner calls from this release on, and cannot do without.
    for_engine: tuple[str, ...] = ()
    for_sessions: tuple[str, ...] = ()
    for_conversations: tuple[str, ...] = ()
    major_version: int = 0  # as `litert_lm_get_api_version` gives it, where there is one

    @property
    def with_earlier(self) -> tuple["ApiRevision", ...]:
        return API_REVISIONS[: API_REVISIONS.index(self) + 1]

    @property
    def known_prototypes(self) -> dict[str, str]:
        return {PREFIX + name: text for each in self.with_earlier for name, text in each.prototypes}

    @property
    def traits(self) -> list[str]:
        return [revision.trait for revision in self.with_earlier if revision.trait]


_SAMPLER_HANDLE = (
    "sampler_params_create",
    "sampler_params_set_top_k",
    "sampler_params_set_top_p",
    "sampler_params_set_temperature",
    "sampler_params_delete",
)
_INPUT_HANDLE = ("input_data_create", "input_data_delete")
_CHUNK = ("stream_chunk_get_text", "stream_chunk_get_error", "stream_chunk_is_final")
_MESSAGE = "void *, const char *, const char *"  # a conversation, a message and its context
_FIELDS_CALLBACK = "void (*)(void *, const char *, bool, const char *)"
_CHUNK_CALLBACK = "void (*)(void *, void *)"

INPUT_STRUCT = "struct LiteRtLmInputData"
"""Headers define it in the family of structs, and leave it opaque after that."""

API_REVISIONS = (
    ApiRevision(
        "0.11",
        "inputs are structs",
        "structs",
        function_count=83,
        for_engine=(
            "set_min_log_level",
            "engine_settings_create",
            "engine_settings_set_cache_dir",
            "engine_settings_enable_benchmark",
            "engine_settings_delete",
            "engine_create",
            "engine_delete",
            "session_config_create",
            "session_config_set_max_output_tokens",
            "session_config_set_sampler_params",
            "session_config_delete",
        ),
        for_sessions=(
            "session_config_set_apply_prompt_template",
            "engine_create_session",
            "session_generate_content",
            "session_delete",
            "responses_get_response_text_at",
            "responses_delete",
        ),
        for_conversations=(
            "conversation_config_create",
            "conversation_config_set_session_config",
            "conversation_config_set_tools",
            "conversation_config_set_enable_constrained_decoding",
            "conversation_config_delete",
            "conversation_create",
            "conversation_send_message",
            "conversation_send_message_stream",
            "conversation_cancel_process",
            "conversation_delete",
            "json_response_get_string",
            "json_response_delete",
        ),
        prototypes=(
            ("engine_create", "void * (void *)"),
            ("conversation_send_message", f"void * ({_MESSAGE})"),
            ("session_run_decode_async", f"int (void *, {_FIELDS_CALLBACK}, void *)"),
        ),
    ),
    ApiRevision(
        "0.12",
        "sending a message takes optional arguments",
        "structs",
        trait="optional-arguments",
        markers=("conversation_optional_args_create",),
        changed=("conversation_send_message", "conversation_send_message_stream"),
        prototypes=(("conversation_send_message", f"void * ({_MESSAGE}, void *)"),),
    ),
    ApiRevision(
        "0.14",
        "inputs and sampler parameters are handles, not structs",
        "handles",
        trait="handles",
        markers=(*_INPUT_HANDLE, *_SAMPLER_HANDLE),
        function_count=109,
        for_engine=_SAMPLER_HANDLE,
        for_sessions=_INPUT_HANDLE,
    ),
    ApiRevision(
        "0.15",
        "the stream callback takes a chunk, which litert_lm_stream_chunk_* read",
        "handles",
        trait="chunks",
        markers=_CHUNK,
        for_conversations=_CHUNK,
        changed=(
            "conversation_send_message_stream",
            "session_generate_content_stream",
            "session_run_decode_async",
        ),
        prototypes=(("session_run_decode_async", f"int (void *, {_CHUNK_CALLBACK}, void *)"),),
    ),
    ApiRevision(
        "0.19",
        "most functions return a LiteRtLmStatusCode, which is 0 for success. A result comes "
        "through a last argument, and litert_lm_get_last_error_message describes a failure",
        "status-codes",
        trait="statuses",
        markers=("get_api_version",),
        for_engine=("get_api_version",),
        major_version=1,
        prototypes=(
            ("get_api_version", "int (int *, int *, int *)"),  # The runner calls it so.
            ("engine_create", "int (void *, void **)"),
            ("conversation_send_message", f"int ({_MESSAGE}, void *, void **)"),
        ),
    ),
)


def revision_of(runtime: Library) -> ApiRevision:
    """The revision that the runtime's exports point to, whether or not it has every function."""
    for revision in reversed(API_REVISIONS):
        if any(runtime.exports(PREFIX + name) for name in revision.markers):
            return revision
    return API_REVISIONS[0]


def is_revision_certain(runtime: Library) -> bool:
    """If not, the family is still right, and only conversations and streams are in doubt."""
    pattern = f"{PREFIX}*"
    count = len(runtime.symbols.matching([pattern])[pattern])
    return revision_of(runtime).function_count in (None, count)


def functions_needed(
    revision: ApiRevision, *, sessions: bool = False, conversations: bool = False
) -> list[str]:
    """The exports that the runner calls to create an engine, and for what else is asked."""
    names: list[str] = []
    for each in revision.with_earlier:
        names += each.for_engine
        names += each.for_sessions if sessions else ()
        names += each.for_conversations if conversations else ()
    return [PREFIX + name for name in names]


def functions_lacking(
    runtime: Library, *, sessions: bool = False, conversations: bool = False
) -> list[str]:
    needed = functions_needed(revision_of(runtime), sessions=sessions, conversations=conversations)
    return [name for name in needed if not runtime.exports(name)]


def functions_changed(one: ApiRevision, other: ApiRevision, candidates: Iterable[str]) -> list[str]:
    """Those of `candidates` that may take other arguments in the two revisions."""
    if one.family != other.family:
        return sorted(name for name in candidates if name.startswith(PREFIX))
    first, last = sorted([API_REVISIONS.index(one), API_REVISIONS.index(other)])
    changed: set[str] = set()
    for revision in API_REVISIONS[first + 1 : last + 1]:
        changed.update(PREFIX + name for name in revision.changed)
    return sorted(changed.intersection(candidates))
