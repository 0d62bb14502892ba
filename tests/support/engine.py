"""A stand-in for the LiteRT-LM runtime that the runner can generate with."""

import tempfile
from pathlib import Path

from elfkit import HOST, runtime, stub
from litert_bundler.smoke.environments import find_environments
from litert_bundler.targets import TARGETS

# Macros choose its behaviour; `fake_runtime` lists them.
ENGINE_CODE = r"""
typedef __SIZE_TYPE__ size_t;
long write(int, const void *, size_t);
int pause(void);
void *dlopen(const char *, int);
#define SAY(file, text) write(file, text, sizeof text - 1)

static int handle;
static const char *prompt, *cache;
static int engines, sampler, top_k, max_tokens, apply_template;

void litert_lm_set_min_log_level(int level) {}
void *litert_lm_engine_settings_create(const char *model, const char *backend, void *v, void *a) {
  static int on_gpu;
  on_gpu = backend[0] == 'g';
  return &on_gpu;
}
void litert_lm_engine_settings_set_cache_dir(void *settings, const char *folder) { cache = folder; }
void litert_lm_engine_settings_enable_benchmark(void *settings) {}
void *litert_lm_engine_create(int *on_gpu) {
  engines++;
  SAY(1, STDOUT);
  SAY(2, LOG);
  if (*on_gpu) SAY(2, GPU_LOG);
  if (FAIL_CREATE || (*on_gpu && FAIL_CREATE_ON_GPU)) return 0;
  if (*on_gpu && *PLUG_IN) dlopen(PLUG_IN, 2);
  return on_gpu;
}
void *litert_lm_sampler_params_create(int type) { sampler = type; return &handle; }
void litert_lm_sampler_params_set_top_k(void *params, int value) { top_k = value; }
void litert_lm_sampler_params_set_top_p(void *params, float value) {}
void litert_lm_sampler_params_set_temperature(void *params, float value) {}
void *litert_lm_session_config_create(void) { return &handle; }
void litert_lm_session_config_set_max_output_tokens(void *config, int n) { max_tokens = n; }
void litert_lm_session_config_set_apply_prompt_template(void *c, _Bool on) { apply_template = on; }
void litert_lm_session_config_set_sampler_params(void *config, void *params) {}
void *litert_lm_engine_create_session(void *engine, void *config) { return engine; }
void *litert_lm_input_data_create(int type, const char *data, size_t size) { return (void *)data; }
void *litert_lm_session_generate_content(int *on_gpu, const char **inputs, size_t count) {
  if (CRASH || (*on_gpu && CRASH_ON_GPU)) *(volatile int *)0 = 0;
  while (HANG) pause();
  prompt = inputs[0];
  return &handle;
}
const char *litert_lm_responses_get_response_text_at(void *responses, int index) { return TEXT; }
void *litert_lm_session_get_benchmark_info(void *session) { return &handle; }
double litert_lm_benchmark_info_get_decode_tokens_per_sec_at(void *info, int i) { return RATE; }

void litert_lm_benchmark_info_delete(void *info) {}
void litert_lm_engine_delete(void *engine) {}
void litert_lm_engine_settings_delete(void *settings) {}
void litert_lm_input_data_delete(void *input) {}
void litert_lm_responses_delete(void *responses) {}
void litert_lm_sampler_params_delete(void *params) {}
void litert_lm_session_config_delete(void *config) {}
void litert_lm_session_delete(void *session) {}
"""


def c_string(value):
    data = value if isinstance(value, bytes) else value.encode()
    return '"' + "".join(f"\\{byte:03o}" for byte in data) + '"'


_DEFAULTS = {
    "text": "4156178538",  # what the tiny model answers in the session
    "stdout": "",  # printed by engine_create
    "log": "",  # written to stderr by engine_create
    "gpu_log": "",  # the same, on the GPU backend alone
    "plug_in": "",  # a file that engine_create opens by name on the GPU backend
    "fail_create": False,
    "fail_create_on_gpu": False,
    "crash": False,  # SIGSEGV while generating
    "crash_on_gpu": False,
    "hang": False,
}


def engine_code(*, text_expression=None, rate="12.5", **behaviour):
    """The C source. `behaviour` overrides _DEFAULTS; `text_expression` is C that gives the text."""
    assert behaviour.keys() <= _DEFAULTS.keys()
    macros = {"RATE": rate}
    for name, value in (_DEFAULTS | behaviour).items():
        macros[name.upper()] = int(value) if isinstance(value, bool) else c_string(value)
    if text_expression:
        macros["TEXT"] = text_expression
    return "".join(f"#define {name} {value}\n" for name, value in macros.items()) + ENGINE_CODE


def fake_runtime(folder, target=HOST, *, more_code="", **behaviour):
    """Build libLiteRtLm.so in `folder`, with the session API of 0.14 to 0.18."""
    libc, libdl = (
        ("libc.so", "libdl.so") if TARGETS[target].android else ("libc.so.6", "libdl.so.2")
    )
    with tempfile.TemporaryDirectory() as stubs:
        needs = [
            stub(Path(stubs), libc, "write pause", target),
            stub(Path(stubs), libdl, "dlopen", target),
        ]
        return runtime(folder, target, engine_code(**behaviour) + more_code, needs=needs)


def find_environment(target, **options):
    [environment] = find_environments(target, **options).found
    return environment


def why_no_environment(target, **options):
    environments = find_environments(target, **options)
    assert environments.found == []
    return environments.lacking[-1]
