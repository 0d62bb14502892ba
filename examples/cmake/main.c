/* A chat with a model, streamed: `app MODEL.litertlm`, and then one message a line.
 * It is written for the C API of LiteRT-LM 0.19 and newer.
 */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

#include "litert_lm.h"

static void check(int status) {
  if (status == kLiteRtLmStatusOk) return;
  const char *message = litert_lm_get_last_error_message();
  fprintf(stderr, "LiteRT-LM failed with status %d: %s\n", status, message ? message : "");
  exit(1);
}

/* What the callback shares with main. It runs on a thread of the engine's. */
static sem_t answered;
static bool is_answering;

/* A chunk's text is a message in JSON. A real program would parse it, and show its `text`. */
static void on_chunk(void *unused, void *chunk) {
  (void)unused;
  const char *json = NULL, *error = NULL;
  bool is_final = false;
  litert_lm_stream_chunk_get_text(chunk, &json);
  litert_lm_stream_chunk_get_error(chunk, &error);
  check(litert_lm_stream_chunk_is_final(chunk, &is_final));
  if (error && *error) {
    fprintf(stderr, "%s\n", error);
    _Exit(1);
  }
  if (json && *json) puts(json);
  fflush(stdout);
  if (is_final && is_answering) { /* The end can be reported twice. */
    is_answering = false;
    sem_post(&answered);
  }
}

/* The line as a user's message in JSON. The caller frees it. */
static char *message_of(const char *line) {
  char *json = NULL;
  size_t size;
  FILE *out = open_memstream(&json, &size);
  fputs("{\"role\": \"user\", \"content\": [{\"type\": \"text\", \"text\": \"", out);
  for (; *line && *line != '\n'; line++) {
    bool is_special = *line == '"' || *line == '\\' || (unsigned char)*line < ' ';
    fprintf(out, is_special ? "\\u%04x" : "%c", *line);
  }
  fputs("\"}]}", out);
  fclose(out);
  return json;
}

int main(int count, char **arguments) {
  if (count != 2) {
    fprintf(stderr, "usage: %s MODEL.litertlm\n", arguments[0]);
    return 2;
  }
  void *settings, *engine, *config, *conversation;
  check(litert_lm_set_min_log_level(kLiteRtLmLogSeverityError));
  check(litert_lm_engine_settings_create(arguments[1], "cpu", NULL, NULL, &settings));
  check(litert_lm_engine_create(settings, &engine));
  check(litert_lm_conversation_config_create(&config));
  check(litert_lm_conversation_create(engine, config, &conversation));

  sem_init(&answered, 0, 0);
  char *line = NULL;
  size_t size = 0;
  while (getline(&line, &size, stdin) > 0) {
    char *message = message_of(line);
    is_answering = true;
    check(litert_lm_conversation_send_message_stream(conversation, message, "{}", NULL, on_chunk,
                                                     NULL));
    sem_wait(&answered);
    free(message);
  }
  free(line);

  litert_lm_conversation_delete(conversation);
  litert_lm_conversation_config_delete(config);
  litert_lm_engine_delete(engine);
  litert_lm_engine_settings_delete(settings);
  return 0;
}
