/* Generates text through sessions, which have no chat template.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "api.h"

enum { INPUT_TEXT = 0 };

/* Each type chooses among the one best token, so all give one text. False if it is refused. */
static _Bool set_sampler(Handle config, int type) {
  const struct {
    int type, top_k;
    float top_p, temperature;
    int seed;
  } best = {.type = type, .top_k = 1, .top_p = 1, .temperature = 1, .seed = 0};
  if (!has_trait("handles")) {
    CALL(session_config_set_sampler_params, (Handle, const void *), (config, &best));
    return 1;
  }
  Handle sampler = VALUE(Handle, sampler_params_create, (int), (type));
  if (!sampler) return 0;
  CALL(sampler_params_set_top_k, (Handle, int), (sampler, best.top_k));
  CALL(sampler_params_set_top_p, (Handle, float), (sampler, best.top_p));
  CALL(sampler_params_set_temperature, (Handle, float), (sampler, best.temperature));
  CALL(session_config_set_sampler_params, (Handle, Handle), (config, sampler));
  DELETE(sampler_params_delete, sampler);
  return 1;
}

/* Top-p is the one type that every release takes. */
Handle create_session_config(const Request *request) {
  Handle config = CREATE(session_config_create);
  CALL(session_config_set_max_output_tokens, (Handle, int), (config, request->max_tokens));
  check(set_sampler(config, SAMPLER_TOP_P), "sampler_params_create");
  return config;
}

/* NULL if the engine fails. */
static Handle respond(Handle session, const char *prompt) {
  if (!has_trait("handles")) {
    struct {
      int type;
      const void *data;
      size_t size;
    } input = {INPUT_TEXT, prompt, strlen(prompt)};
    return VALUE(Handle, session_generate_content, (Handle, const void *, size_t),
                 (session, &input, 1));
  }
  Handle input =
      GET(input_data_create, (int, const void *, size_t), (INPUT_TEXT, prompt, strlen(prompt)));
  Handle responses =
      VALUE(Handle, session_generate_content, (Handle, Handle *, size_t), (session, &input, 1));
  DELETE(input_data_delete, input);
  return responses;
}

static void report_text(const char *step, Handle responses) {
  report(step, GET(responses_get_response_text_at, (Handle, size_t), (responses, 0)));
}

void run_session(Handle engine, const Request *request, const char *prompt, const char *step) {
  Handle config = create_session_config(request);
  CALL(session_config_set_apply_prompt_template, (Handle, _Bool), (config, request->apply_affixes));
  Handle session = GET(engine_create_session, (Handle, Handle), (engine, config));
  Handle responses = respond(session, prompt);
  check(responses != NULL, "session_generate_content");
  report_text(step, responses);

  Handle benchmark = NULL;
  if (HAS(session_get_benchmark_info)) {
    benchmark = VALUE(Handle, session_get_benchmark_info, (Handle), (session));
  }
  report_first_answer(request, benchmark);
  DELETE(responses_delete, responses);
  DELETE(session_delete, session);
  DELETE(session_config_delete, config);
}

void try_sampler(Handle engine, const Request *request, int type, const char *name) {
  Handle config = create_session_config(request), session = NULL, responses = NULL;
  CALL(session_config_set_apply_prompt_template, (Handle, _Bool), (config, request->apply_affixes));
  if (set_sampler(config, type)) {
    session = VALUE(Handle, engine_create_session, (Handle, Handle), (engine, config));
  }
  if (session) responses = respond(session, request->samplers);
  if (responses) {
    report_text("samplers", responses);
    DELETE(responses_delete, responses);
  } else {
    report("refused-sampler", name);
  }
  if (session) DELETE(session_delete, session);
  DELETE(session_config_delete, config);
}
