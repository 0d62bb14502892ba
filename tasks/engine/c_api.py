"""The three ABIs of LiteRT-LM's C API. They share their names, and the wrong one crashes."""

from enum import StrEnum

from ..elf.library import Library

PREFIX = "litert_lm_"
# What data/runner/generate.c calls in every ABI.
_COMMON_FUNCTIONS = (
    "set_min_log_level",
    "engine_settings_create",
    "engine_settings_set_cache_dir",
    "engine_settings_enable_benchmark",
    "engine_settings_delete",
    "engine_create",
    "engine_create_session",
    "engine_delete",
    "session_config_create",
    "session_config_set_max_output_tokens",
    "session_config_set_apply_prompt_template",
    "session_config_set_sampler_params",
    "session_config_delete",
    "session_generate_content",
    "session_get_benchmark_info",
    "session_delete",
    "responses_get_response_text_at",
    "responses_delete",
    "benchmark_info_get_decode_tokens_per_sec_at",
    "benchmark_info_delete",
)
_HANDLE_FUNCTIONS = (
    "input_data_create",
    "input_data_delete",
    "sampler_params_create",
    "sampler_params_set_top_k",
    "sampler_params_set_top_p",
    "sampler_params_set_temperature",
    "sampler_params_delete",
)


class CAbi(StrEnum):
    STRUCTS = "structs"  # inputs and sampler parameters are plain structs
    HANDLES = "handles"  # they are opaque handles
    STATUS_CODES = "status-codes"  # functions return a status, and results through a pointer

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]

    @property
    def functions(self) -> tuple[str, ...]:
        """The exports that the runner needs in order to generate."""
        return tuple(PREFIX + name for name in _FUNCTIONS[self])


_DESCRIPTIONS = {
    CAbi.STRUCTS: "the C API of 0.11 to 0.13 (inputs are structs)",
    CAbi.HANDLES: "the C API of 0.14 to 0.18 (inputs are handles)",
    CAbi.STATUS_CODES: "the C API of 0.19 and later (functions return a status)",
}
_FUNCTIONS = {
    CAbi.STRUCTS: _COMMON_FUNCTIONS,
    CAbi.HANDLES: (*_COMMON_FUNCTIONS, *_HANDLE_FUNCTIONS),
    CAbi.STATUS_CODES: (*_COMMON_FUNCTIONS, *_HANDLE_FUNCTIONS, "get_api_version"),
}


def generation(runtime: Library) -> CAbi:
    """The ABI that the runtime's exports point to, whether or not it has all of its functions."""
    if runtime.exports(PREFIX + "get_api_version"):
        return CAbi.STATUS_CODES
    if any(runtime.exports(PREFIX + name) for name in _HANDLE_FUNCTIONS):
        return CAbi.HANDLES
    return CAbi.STRUCTS


def c_abi(runtime: Library) -> CAbi | None:
    """The runtime's ABI, or None if it lacks a function that the runner would call."""
    abi = generation(runtime)
    if all(runtime.exports(name) for name in abi.functions):
        return abi
    return None
