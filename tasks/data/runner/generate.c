/* Creates the engine, and generates text with it through a session.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "api.h"

enum { KNOWN_MAJOR_VERSION = 1, LOG_VERBOSE = 0, INPUT_TEXT = 0, SAMPLER_TOP_P = 2 };

/* The CPU sampler refuses the greedy type. Choosing among the one best token comes to the same. */
static const struct {
  int type, top_k;
  float top_p, temperature;
  int seed;
} GREEDY = {.type = SAMPLER_TOP_P, .top_k = 1, .top_p = 1, .temperature = 1, .seed = 0};

Api api;

void *find(const char *name) {
  void *function = dlsym(api.library, name);
  if (!function) fail(dlerror());
  return function;
}

void check(_Bool succeeded, const char *name) {
  if (succeeded) return;
  const char *(*last_error)(void) = dlsym(api.library, "litert_lm_get_last_error_message");
  const char *reason = last_error ? last_error() : NULL;
  char message[2048];
  if (reason && *reason) {
    snprintf(message, sizeof message, "litert_lm_%s failed: %s", name, reason);
  } else {
    snprintf(message, sizeof message, "litert_lm_%s failed", name);
  }
  fail(message);
}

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
  if (!api.handles) {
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

Handle create_session_config(const Request *request) {
  Handle config = CREATE(session_config_create);
  CALL(session_config_set_max_output_tokens, (Handle, int), (config, request->max_tokens));
  sample_greedily(config);
  return config;
}

static Handle respond(Handle session, const char *prompt) {
  if (!api.handles) {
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

/* Indices and counts were int before they were size_t. Each travels in one register. */
#define FIRST_TURN(type, name) VALUE(type, name, (Handle, size_t), (benchmark, 0))

/* A runtime need not export the getters, as no answer depends on them. */
static void report_speed(Handle benchmark) {
  if (HAS(benchmark_info_get_decode_token_count_at)) {
    report_number("tokens", (int)FIRST_TURN(size_t, benchmark_info_get_decode_token_count_at));
  }
  if (HAS(benchmark_info_get_decode_tokens_per_sec_at)) {
    report_number("decode-rate", FIRST_TURN(double, benchmark_info_get_decode_tokens_per_sec_at));
  }
  if (HAS(benchmark_info_get_prefill_tokens_per_sec_at)) {
    report_number("prefill-rate", FIRST_TURN(double, benchmark_info_get_prefill_tokens_per_sec_at));
  }
  if (HAS(benchmark_info_get_time_to_first_token)) {
    report_number("first-token",
                  VALUE(double, benchmark_info_get_time_to_first_token, (Handle), (benchmark)));
  }
  if (HAS(benchmark_info_delete)) DELETE(benchmark_info_delete, benchmark);
}

/* getrusage would count the peak of the process that started this one too. */
static void report_peak_memory(void) {
  int (*open)(const char *, int, ...) = dlsym(RTLD_DEFAULT, "open");
  long (*read)(int, void *, size_t) = dlsym(RTLD_DEFAULT, "read");
  static char status[4096];
  if (!open || !read || read(open("/proc/self/status", 0), status, sizeof status - 1) <= 0) return;
  const char *line = strstr(status, "VmHWM:");
  if (line) report_number("peak-memory", 1024.0 * atoi(line + strlen("VmHWM:")));
}

/* Call this before the session or conversation ends, which may unload the plug-ins. */
void report_first_answer(const Request *request, Handle benchmark) {
  static _Bool reported;
  if (reported) return;
  reported = 1;
  for (char **name = request->plug_ins; *name; name++) {
    if (open_library(*name, RTLD_LAZY | RTLD_NOLOAD)) report("plug-in", *name);
  }
  if (benchmark) report_speed(benchmark);
  report_peak_memory();
}

static void run_session(Handle engine, const Request *request) {
  report("step", "session");
  Handle config = create_session_config(request);
  CALL(session_config_set_apply_prompt_template, (Handle, _Bool), (config, request->apply_affixes));
  Handle session = GET(engine_create_session, (Handle, Handle), (engine, config));
  Handle responses = respond(session, request->session);
  report("session", GET(responses_get_response_text_at, (Handle, size_t), (responses, 0)));

  Handle benchmark = NULL;
  if (HAS(session_get_benchmark_info)) {
    benchmark = VALUE(Handle, session_get_benchmark_info, (Handle), (session));
  }
  report_first_answer(request, benchmark);
  DELETE(responses_delete, responses);
  DELETE(session_delete, session);
  DELETE(session_config_delete, config);
}

void generate(void *library, const Request *request) {
  api.library = library;
  api.optional_arguments = strstr(request->traits, "optional-arguments");
  api.handles = strstr(request->traits, "handles");
  api.chunks = strstr(request->traits, "chunks");
  api.statuses = strstr(request->traits, "statuses");
  if (api.statuses && !version_is_known()) return;

  report("step", "start");
  CALL(set_min_log_level, (int), (LOG_VERBOSE));
  Handle settings = create_settings(request);
  Handle engine = GET(engine_create, (Handle), (settings));
  if (*request->session) run_session(engine, request);
  converse(engine, request);

  report("step", "end");
  DELETE(engine_delete, engine);
  DELETE(engine_settings_delete, settings);
  report("finished", "");
}
