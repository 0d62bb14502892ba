/* Creates the engine, and takes it through the steps of a request.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "api.h"

enum { LOG_VERBOSE = 0 };

/* The API is versioned semantically, so only another major version changes these functions. */
static _Bool version_is_known(const Request *request) {
  int major = 0, minor = 0, patch = 0;
  CALL(get_api_version, (int *, int *, int *), (&major, &minor, &patch));
  if (major == request->major_version) return 1;
  char version[64];
  snprintf(version, sizeof version, "%d.%d.%d", major, minor, patch);
  report("unknown-abi", version);
  return 0;
}

/* The working directory is private to this run. It takes the weight cache if there is room. */
static const char *cache_folder(const Request *request) {
  struct { /* statvfs, which is the same in glibc and in 64-bit Bionic */
    unsigned long block_size, fragment_size, blocks, free_blocks, available_blocks, rest[16];
  } disk;
  int (*statvfs)(const char *, void *) = dlsym(RTLD_DEFAULT, "statvfs");
  if (!statvfs || statvfs(".", &disk) != 0) return ".";
  unsigned long free_megabytes = disk.available_blocks * disk.fragment_size >> 20;
  if (free_megabytes >= (unsigned long)request->cache_megabytes) return ".";
  report("no-cache", "");
  return ":nocache";
}

typedef struct {
  const char *cache;
  Handle settings, handle;
} Engine;

static void start(Engine *engine, const Request *request) {
  engine->settings =
      GET(engine_settings_create, (const char *, const char *, const char *, const char *),
          (request->model, request->backend, NULL, NULL));
  CALL(engine_settings_set_cache_dir, (Handle, const char *), (engine->settings, engine->cache));
  CALL(engine_settings_enable_benchmark, (Handle), (engine->settings));
  engine->handle = GET(engine_create, (Handle), (engine->settings));
}

static void stop(Engine *engine) {
  DELETE(engine_delete, engine->handle);
  DELETE(engine_settings_delete, engine->settings);
}

/* The new engine reads the weight cache that the first one wrote. */
static Handle restart(Engine *engine, const Request *request) {
  stop(engine);
  start(engine, request);
  return engine->handle;
}

/* Whether the request has this step. If so, its start is reported. */
static _Bool begins(const char *step, const char *prompt) {
  if (*prompt) report("step", step);
  return *prompt;
}

static void use_first_engine(Handle engine, const Request *request) {
  if (begins("session", request->session)) {
    run_session(engine, request, request->session, "session");
  }
  if (begins("stream", request->stream)) {
    chat(engine, request, request->stream, "stream", request->second_turn);
  }
  if (begins("second-conversation", request->second_conversation)) {
    chat(engine, request, request->second_conversation, "second-conversation", "");
  }
  if (begins("tool-call", request->tool_call)) {
    offer_tool(engine, request, request->tool_call, "tool-call", 0);
  }
  if (begins("cancel", request->cancel)) cancel(engine, request);
}

static void use_later_engines(Engine *engine, const Request *request) {
  report("step", "restart");
  if (*request->session) {
    run_session(restart(engine, request), request, request->restart, "restart");
  } else {
    chat(restart(engine, request), request, request->restart, "restart", "");
  }
  /* An engine keeps the sampler of its first session, so each type needs an engine of its own. */
  if (begins("samplers", request->samplers)) {
    try_sampler(restart(engine, request), request, SAMPLER_GREEDY, "greedy");
    try_sampler(restart(engine, request), request, SAMPLER_TOP_K, "top-k");
  }
  if (begins("constrained", request->constrained)) {
    offer_tool(engine->handle, request, request->constrained, "constrained", 1);
  }
}

void generate(void *library, const Request *request) {
  api = (Api){library, request->traits};
  if (request->major_version && !version_is_known(request)) return;

  report("step", "start");
  CALL(set_min_log_level, (int), (LOG_VERBOSE));
  Engine engine = {.cache = cache_folder(request)};
  start(&engine, request);
  use_first_engine(engine.handle, request);
  use_later_engines(&engine, request);

  report("step", "end");
  stop(&engine);
  report("finished", "");
}
