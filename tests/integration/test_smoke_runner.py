"""The runner, built for real and run against stand-ins that have only the session API."""

import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from elfkit import HOST, SAMPLER, build, dynamic, needs_linux, program, run, runtime
from engine import engine_code, fake_runtime
from litert_bundler.elf.library import read_library
from litert_bundler.engine.c_api import (
    API_REVISIONS,
    functions_needed,
    revision_of,
)
from litert_bundler.host import files, process
from litert_bundler.smoke.dialogue import prompts_for
from litert_bundler.smoke.runner import (
    RunnerOutput,
    Speed,
    Step,
    build_runner,
    encode_request,
    generate_arguments,
    parse_output,
)
from litert_bundler.targets import TARGETS

# Each of these answers with the prompt, and only if it was asked to sample greedily.
STRUCTS_CODE = """
typedef struct { int type, top_k; float top_p, temperature; int seed; } Params;
typedef struct { int type; const char *data; unsigned long size; } Input;
static Params params;
void litert_lm_session_config_set_sampler_params(void *c, Params *p) { params.top_k = p->top_k; }
const void *litert_lm_session_generate_content(void *session, Input *inputs, long count) {
  return params.top_k == 1 && count == 1 && inputs->size == 4 ? inputs->data : 0;
}
void *litert_lm_responses_get_response_text_at(void *responses) { return responses; }
double litert_lm_benchmark_info_get_decode_tokens_per_sec_at(void) { return 12.5; }
"""
STATUS_CODE = """
#define GIVE(value) { *out = value; return 0; }
static int top_k;
int litert_lm_get_api_version(int *x, int *y, int *z) { *x = MAJOR; *y = 3; *z = 4; return 0; }
const char *litert_lm_get_last_error_message(void) { return "no adapters"; }
int litert_lm_set_min_log_level(int level) { if (MAJOR != 1) __builtin_trap(); return 0; }
int litert_lm_engine_settings_create(char *m, char *backend, char *v, char *a, void **out)
  GIVE(backend)
int litert_lm_engine_create(char *backend, void **out) { *out = backend; return *backend == 'g'; }
int litert_lm_session_config_create(void **out) GIVE("")
int litert_lm_sampler_params_create(int type, void **out) GIVE("")
int litert_lm_sampler_params_set_top_k(void *params, int value) { top_k = value; return 0; }
int litert_lm_engine_create_session(void *engine, void *config, void **out) GIVE("")
int litert_lm_input_data_create(int type, void *data, long size, void **out) GIVE(data)
int litert_lm_session_generate_content(void *session, void **inputs, long count, void **out)
  GIVE(top_k == 1 ? inputs[0] : 0)
int litert_lm_responses_get_response_text_at(void *responses, long i, void **out) GIVE(responses)
int litert_lm_session_get_benchmark_info(void *session, void **out) GIVE("")
int litert_lm_benchmark_info_get_decode_tokens_per_sec_at(void *info, long i, double *out)
  GIVE(12.5)
"""
STRUCTS, _, HANDLES, _, STATUSES, *_ = API_REVISIONS
ECHOED = RunnerOutput(
    started=True,
    loaded=True,
    step=Step.END,
    replies={step: ["0112"] for step in (Step.SESSION, Step.RESTART)},
    speed=Speed(tokens_per_second=12.5),
    finished=True,
)


def stand_in(folder, revision, major=1):
    """A runtime that answers with the prompt. The functions that matter less just succeed."""
    if revision is HANDLES:
        return fake_runtime(folder, text_expression="top_k == 1 ? prompt : 0")
    code, success = (STRUCTS_CODE, 1) if revision is STRUCTS else (STATUS_CODE, 0)
    for name in [
        *functions_needed(revision, sessions=True),
        "litert_lm_session_get_benchmark_info",
    ]:
        if f"{name}(" not in code:
            code += f"long {name}(void) {{ return {success}; }}\n"
    return runtime(folder, HOST, f"#define MAJOR {major}\n{code}")


@pytest.fixture(scope="module")
def generate(tmp_path_factory):
    runner = build_runner(TARGETS[HOST], tmp_path_factory.mktemp("runner"))

    def call(library, *, backend="cpu", seconds=60, own_model=True, cache_bytes=1):
        request = encode_request(
            model="model.litertlm",
            backend=backend,
            prompts=dict.fromkeys([Step.SESSION, Step.RESTART], "0112"),
            cache_bytes=cache_bytes,
            tools=[],
            revision=revision_of(read_library(library)),
            apply_affixes=not own_model,
        )
        (library.parent / "request").write_bytes(request)
        arguments = generate_arguments(runtime=library.name, seconds=seconds)
        child = process.run([runner, *arguments], cwd=library.parent)
        return child, parse_output(child.stdout)

    return call


@needs_linux
@pytest.mark.parametrize(
    "revision", [STRUCTS, HANDLES, STATUSES], ids=lambda revision: revision.family
)
def test_each_family_is_recognised_and_generates(tmp_path, generate, revision):
    library = stand_in(tmp_path, revision)
    assert revision_of(read_library(library)) is revision
    child, output = generate(library)
    assert (child.status, output) == (0, ECHOED)


@pytest.mark.parametrize("missing", ["input_data_create", "session_delete"])
def test_a_runtime_that_lacks_one_function_is_not_called(tmp_path, missing):
    code = engine_code().replace(f"litert_lm_{missing}(", "renamed(")
    assert prompts_for(read_library(runtime(tmp_path, code=code)), None) == {}


def test_the_listed_functions_are_those_that_the_runner_calls_without_asking():
    source = "".join(path.read_text() for path in (files.DATA / "runner").glob("*.c"))
    macro = r"\b(?:(?:CALL|GET|CREATE|DELETE)\(|(?:FUNCTION|VALUE)\([\w *]+, )(\w+)[,)]"
    called = set(re.findall(macro, source)) - set(re.findall(r"HAS\((\w+)\)", source))
    called.remove("name")  # a macro's own parameter
    listed = functions_needed(API_REVISIONS[-1], sessions=True)
    listed += functions_needed(API_REVISIONS[-1], conversations=True)
    assert {f"litert_lm_{name}" for name in called} == set(listed)


@needs_linux
def test_an_unknown_major_version_is_not_called(tmp_path, generate):
    child, output = generate(stand_in(tmp_path, STATUSES, major=2))
    assert child.status == 0
    assert output == RunnerOutput(started=True, loaded=True, unknown_abi="2.3.4")


@needs_linux
def test_a_failed_call_is_named_with_the_reason_if_there_is_one(tmp_path, generate):
    child, output = generate(fake_runtime(tmp_path, fail_create=True))
    assert (child.status, output.error) == (1, "litert_lm_engine_create failed")
    child, output = generate(stand_in(tmp_path, STATUSES), backend="gpu")
    assert (child.status, output.error) == (1, "litert_lm_engine_create failed: no adapters")


@needs_linux
def test_a_runtime_that_does_not_load_gives_the_loaders_message(tmp_path, generate):
    code = "void absent(void); void use(void) { absent(); }"
    _, output = generate(fake_runtime(tmp_path, more_code=code))
    assert not output.loaded
    assert "undefined symbol: absent" in output.error


@needs_linux
@pytest.mark.parametrize(("fault", "number"), [("crash", signal.SIGSEGV), ("hang", signal.SIGALRM)])
def test_a_crash_or_a_hang_keeps_the_log(tmp_path, generate, fault, number):
    library = fake_runtime(tmp_path, log="so far\n", **{fault: True})
    child, output = generate(library, seconds=2 if fault == "hang" else 60)
    assert (child.status, child.stderr) == (-number, "so far\n")
    assert output == RunnerOutput(started=True, loaded=True, step=Step.SESSION)


@needs_linux
@pytest.mark.parametrize(
    "text", [b"", bytes(range(1, 256)), "@runner error 41;\r\né".encode() * 99]
)
def test_any_text_survives_other_output(tmp_path, generate, text):
    child, output = generate(fake_runtime(tmp_path, text=text, stdout=b"\xff\0 @runner session 4"))
    assert output == replace(
        ECHOED,
        replies={step: [text.decode(errors="replace")] for step in (Step.SESSION, Step.RESTART)},
    )
    assert parse_output(child.stdout.replace("\n", "\r\n")) == output


@needs_linux
def test_no_finaliser_runs_after_generating(tmp_path, generate):
    code = "__attribute__((destructor)) static void crash(void) { __builtin_trap(); }"
    child, output = generate(fake_runtime(tmp_path, more_code=code))
    assert (child.status, output.finished) == (0, True)


@needs_linux
def test_only_a_users_model_gets_its_prompt_template(tmp_path, generate):
    answer = 'max_tokens != 128 ? "no cap" : apply_template ? "template" : "plain"'
    library = fake_runtime(tmp_path, text_expression=answer)
    assert generate(library, own_model=True)[1].replies[Step.SESSION] == ["plain"]
    assert generate(library, own_model=False)[1].replies[Step.SESSION] == ["template"]


@needs_linux
def test_a_plug_in_is_reported_only_if_the_engine_loaded_it(tmp_path, generate, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))  # so the runner could load it by mistake
    build(tmp_path / SAMPLER, target=HOST)
    library = fake_runtime(tmp_path, plug_in=SAMPLER)
    assert generate(library, backend="gpu")[1].plug_ins == (SAMPLER,)
    assert generate(library, backend="cpu")[1].plug_ins == ()


@pytest.mark.parametrize("name", TARGETS)
def test_it_needs_only_the_oldest_libc_and_libdl(tmp_path, name):
    target = TARGETS[name]
    runner = build_runner(target, tmp_path)
    needed = ["libdl.so", "libc.so"] if target.android else ["libdl.so.2", "libc.so.6"]
    assert dynamic(runner, "NEEDED") == needed
    assert read_library(runner).image.machine == target.machine
    versions = set(re.findall(r"Name: (\S+)", run(program("readelf"), "-VW", runner)))
    assert versions in ({"LIBC"}, {"GLIBC_2.2.5"}, {"GLIBC_2.17"})


def test_it_is_built_once_and_again_when_its_source_changes(tmp_path, monkeypatch):
    sources = shutil.copytree(files.DATA / "runner", tmp_path / "a copy, of the sources")
    monkeypatch.setattr("litert_bundler.smoke.runner._SOURCES", sources)
    monkeypatch.delenv("ZIG_GLOBAL_CACHE_DIR")
    target, cache = TARGETS["android-arm64"], tmp_path / "cache"
    with ThreadPoolExecutor() as pool:
        (runner,) = set(pool.map(build_runner, [target] * 2, [cache] * 2))
    assert list(cache.rglob("runner-*")) == [runner]

    inode = runner.stat().st_ino
    assert build_runner(replace(target, floor=(30,)), cache).stat().st_ino == inode
    with (sources / "runner.h").open("a") as header:
        header.write("/* changed */\n")
    rebuilt = build_runner(target, cache)
    assert rebuilt != runner
    assert rebuilt.read_bytes() == runner.read_bytes()


@pytest.mark.parametrize(("cache_bytes", "folder"), [(1, "."), (2**50, ":nocache")])
def test_the_weight_cache_is_on_if_it_fits(generate, tmp_path, cache_bytes, folder):
    _child, output = generate(
        fake_runtime(tmp_path, text_expression="cache"), cache_bytes=cache_bytes
    )
    assert (output.replies[Step.RESTART], output.no_cache) == ([folder], folder != ".")
