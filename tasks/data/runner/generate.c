/* Generates text through LiteRT-LM's C API, in any of its three ABIs.
 *
 * engine/c_api.py describes the ABIs, and lists the functions that each must export.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "runner.h"

enum { KNOWN_MAJOR_VERSION = 1, LOG_VERBOSE = 0, INPUT_TEXT = 0, SAMPLER_TOP_P = 2 };

/* The CPU sampler refuses the greedy type. Choosing among the one best token comes to the same. */
static const struct {
  int type, top_k;
  float top_p, temperature;
  int seed;
} GREEDY = {.type = SAMPLER_TOP_P, .top_k = 1, .top_p = 1, .temperature = 1, .seed = 0};

typedef void *Handle;

static void *runtime;
static _Bool takes_structs;  /* inputs and sampler parameters are structs, not handles */
static _Bool returns_status; /* 0 is success, and a result comes through one more argument */

static void *find(const char *name) {
  void *function = dlsym(runtime, name);
  if (!function) fail(dlerror());
  return function;
}

static void check(_Bool succeeded, const char *name) {
  if (succeeded) return;
  const char *(*last_error)(void) = dlsym(runtime, "litert_lm_get_last_error_message");
  const char *reason = last_error ? last_error() : NULL;
  char message[2048];
  if (reason && *reason) {
    snprintf(message, sizeof message, "litert_lm_%s failed: %s", name, reason);
  } else {
    snprintf(message, sizeof message, "litert_lm_%s failed", name);
  }
  fail(message);
}

/* These macros take a function's name, then its parameter types and its arguments in brackets. */
#define LIST(...) __VA_ARGS__
#define FUNCTION(result, name, ...) ((result(*)(__VA_ARGS__))find("litert_lm_" #name))

/* Calls a function that has no result. */
#define CALL(name, types, arguments)                                 \
  do {                                                               \
    if (returns_status) {                                            \
      check(FUNCTION(int, name, LIST types) arguments == 0, #name);  \
    } else {                                                         \
      FUNCTION(void, name, LIST types) arguments;                    \
    }                                                                \
  } while (0)

/* Calls a function whose result is a pointer, which must not be NULL. */
#define GET(name, types, arguments)                                                           \
  ({                                                                                          \
    Handle result = NULL;                                                                     \
    if (returns_status) {                                                                     \
      check(FUNCTION(int, name, LIST types, Handle *)(LIST arguments, &result) == 0, #name);  \
    } else {                                                                                  \
      result = FUNCTION(Handle, name, LIST types) arguments;                                  \
    }                                                                                         \
    check(result != NULL, #name);                                                             \
    result;                                                                                   \
  })

#define DELETE(name, handle) FUNCTION(void, name, Handle)(handle)

/* The API is versioned semantically, so only another major version changes these functions. */
static _Bool version_is_known(void) {
  int major = 0, minor = 0, patch = 0;
  CALL(get_api_version, (int *, int *, int *), (&major, &minor, &patch));
  if (major == KNOWN_MAJOR_VERSION) return 1;
  char version[64];
  snprintf(version, sizeof version, "%d.%d.%d", major, minor, patch);
  report("unknown-abi", version);
  return 0;
}

static Handle create_settings(const Request *request) {
  Handle settings =
      GET(engine_settings_create, (const char *, const char *, const char *, const char *),
          (request->model, request->backend, NULL, NULL));
  /* Otherwise the engine leaves a cache file beside the model. */
  CALL(engine_settings_set_cache_dir, (Handle, const char *), (settings, ":nocache"));
  CALL(engine_settings_enable_benchmark, (Handle), (settings));
  return settings;
}

static void sample_greedily(Handle config) {
  if (takes_structs) {
    CALL(session_config_set_sampler_params, (Handle, const void *), (config, &GREEDY));
    return;
  }
  Handle sampler = GET(sampler_params_create, (int), (GREEDY.type));
  CALL(sampler_params_set_top_k, (Handle, int), (sampler, GREEDY.top_k));
  CALL(sampler_params_set_top_p, (Handle, float), (sampler, GREEDY.top_p));
  CALL(sampler_params_set_temperature, (Handle, float), (sampler, GREEDY.temperature));
  CALL(session_config_set_sampler_params, (Handle, Handle), (config, sampler));
  DELETE(sampler_params_delete, sampler);
}

static Handle create_config(const Request *request) {
  Handle config = NULL;
  if (returns_status) { /* GET needs at least one argument */
    CALL(session_config_create, (Handle *), (&config));
  } else {
    config = FUNCTION(Handle, session_config_create, void)();
  }
  check(config != NULL, "session_config_create");
  CALL(session_config_set_max_output_tokens, (Handle, int), (config, request->max_tokens));
  CALL(session_config_set_apply_prompt_template, (Handle, _Bool),
       (config, request->apply_template));
  sample_greedily(config);
  return config;
}

static Handle respond(Handle session, const char *prompt) {
  if (takes_structs) {
    struct {
      int type;
      const void *data;
      size_t size;
    } input = {INPUT_TEXT, prompt, strlen(prompt)};
    return GET(session_generate_content, (Handle, const void *, size_t), (session, &input, 1));
  }
  Handle input =
      GET(input_data_create, (int, const void *, size_t), (INPUT_TEXT, prompt, strlen(prompt)));
  Handle responses =
      GET(session_generate_content, (Handle, Handle *, size_t), (session, &input, 1));
  DELETE(input_data_delete, input);
  return responses;
}

/* Indices were int before they were size_t. Both travel in one register, so 0 suits either. */
static void report_text(Handle responses) {
  report("text", GET(responses_get_response_text_at, (Handle, size_t), (responses, 0)));
}

static void report_speed(Handle session) {
  Handle benchmark = GET(session_get_benchmark_info, (Handle), (session));
  double rate = 0;
  if (returns_status) {
    CALL(benchmark_info_get_decode_tokens_per_sec_at, (Handle, size_t, double *),
         (benchmark, 0, &rate));
  } else {
    rate = FUNCTION(double, benchmark_info_get_decode_tokens_per_sec_at, Handle, int)(benchmark, 0);
  }
  report_bytes("tokens-per-second", &rate, sizeof rate);
  DELETE(benchmark_info_delete, benchmark);
}

static void report_plug_ins(char **names) {
  for (; *names; names++) {
    if (dlopen(*names, RTLD_LAZY | RTLD_NOLOAD)) report("plug-in", *names);
  }
}

void generate(void *library, const Request *request) {
  runtime = library;
  takes_structs = strcmp(request->abi, "structs") == 0;
  returns_status = strcmp(request->abi, "status-codes") == 0;
  if (returns_status && !version_is_known()) return;

  CALL(set_min_log_level, (int), (LOG_VERBOSE));
  Handle settings = create_settings(request);
  Handle engine = GET(engine_create, (Handle), (settings));
  Handle config = create_config(request);
  Handle session = GET(engine_create_session, (Handle, Handle), (engine, config));
  Handle responses = respond(session, request->prompt);

  report_text(responses);
  report_plug_ins(request->plug_ins); /* before the session ends, which may unload them */
  report_speed(session);

  DELETE(responses_delete, responses);
  DELETE(session_delete, session);
  DELETE(session_config_delete, config);
  DELETE(engine_delete, engine);
  DELETE(engine_settings_delete, settings);
  report("finished", "");
}
