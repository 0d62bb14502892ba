/* Holds conversations, as apps do. Each reply or chunk is reported, as JSON, under its step's name.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "api.h"

enum { POLL_MICROSECONDS = 500, MOST_STREAMS = 8 };
static const char NO_CONTEXT[] = "{}";

/* What the callback, which runs on a thread of the engine's, shares with the main thread. */
typedef struct {
  const char *step;
  _Atomic _Bool held;    /* the callback waits until this is cleared */
  _Atomic _Bool started; /* the callback has been called */
  _Atomic _Bool ended;
  char error[2048];
} Stream;

/* A stream is never reused, since the callback can still come after the end. */
static Stream *new_stream(const char *step) {
  static Stream streams[MOST_STREAMS];
  static int used;
  if (used == MOST_STREAMS) fail("the runner has too many streams");
  streams[used].step = step;
  return &streams[used++];
}

static void wait_until(_Atomic _Bool *flag, _Bool value) {
  while (*flag != value) usleep(POLL_MICROSECONDS);
}

static void on_fields(Stream *stream, const char *text, _Bool is_final, const char *error) {
  if (stream->ended) return; /* the end can come twice */
  if (text && *text) report(stream->step, text);
  if (error && *error) snprintf(stream->error, sizeof stream->error, "%s", error);
  stream->started = 1;
  wait_until(&stream->held, 0);
  if (is_final || *stream->error) stream->ended = 1;
}

static void on_chunk(Stream *stream, Handle chunk) {
  const char *text = VALUE(const char *, stream_chunk_get_text, (Handle), (chunk));
  const char *error = VALUE(const char *, stream_chunk_get_error, (Handle), (chunk));
  on_fields(stream, text, VALUE(_Bool, stream_chunk_is_final, (Handle), (chunk)), error);
}

static void start_stream(Handle conversation, const char *message, Stream *stream) {
  void *callback = has_trait("chunks") ? (void *)on_chunk : (void *)on_fields;
  int status;
  if (has_trait("optional-arguments")) {
    status = FUNCTION(int, conversation_send_message_stream, Handle, const char *, const char *,
                      Handle, void *, Stream *)(conversation, message, NO_CONTEXT, NULL, callback,
                                                stream);
  } else {
    status = FUNCTION(int, conversation_send_message_stream, Handle, const char *, const char *,
                      void *, Stream *)(conversation, message, NO_CONTEXT, callback, stream);
  }
  check(status == 0, "conversation_send_message_stream");
}

static void stream_turn(Handle conversation, const char *message, const char *step) {
  Stream *stream = new_stream(step);
  start_stream(conversation, message, stream);
  wait_until(&stream->ended, 1);
  if (*stream->error) fail(stream->error);
}

/* A runtime without optional arguments does not look at the register that holds them. */
static void send_turn(Handle conversation, const char *message, const char *step) {
  Handle reply = GET(conversation_send_message, (Handle, const char *, const char *, Handle),
                     (conversation, message, NO_CONTEXT, NULL));
  report(step, GET(json_response_get_string, (Handle), (reply)));
  DELETE(json_response_delete, reply);
}

static Handle begin(Handle engine, const Request *request, const char *tools, _Bool constrained) {
  Handle session_config = create_session_config(request);
  Handle config = CREATE(conversation_config_create);
  CALL(conversation_config_set_session_config, (Handle, Handle), (config, session_config));
  if (tools) CALL(conversation_config_set_tools, (Handle, const char *), (config, tools));
  if (constrained) {
    CALL(conversation_config_set_enable_constrained_decoding, (Handle, _Bool), (config, 1));
  }
  Handle conversation = GET(conversation_create, (Handle, Handle), (engine, config));
  DELETE(conversation_config_delete, config);
  DELETE(session_config_delete, session_config);
  return conversation;
}

void chat(Handle engine, const Request *request, const char *message, const char *step,
          const char *second_turn) {
  Handle conversation = begin(engine, request, NULL, 0);
  stream_turn(conversation, message, step);

  Handle benchmark = NULL;
  if (HAS(conversation_get_benchmark_info)) {
    benchmark = VALUE(Handle, conversation_get_benchmark_info, (Handle), (conversation));
  }
  report_first_answer(request, benchmark);
  if (*second_turn) {
    report("step", "second-turn");
    send_turn(conversation, second_turn, "second-turn");
  }
  DELETE(conversation_delete, conversation);
}

void offer_tool(Handle engine, const Request *request, const char *message, const char *step,
                _Bool constrained) {
  Handle conversation = begin(engine, request, request->tools, constrained);
  stream_turn(conversation, message, step);
  DELETE(conversation_delete, conversation);
}

/* The callback is held in its first chunk, since the answer would otherwise often end first. */
void cancel(Handle engine, const Request *request) {
  Stream *stream = new_stream("cancel");
  stream->held = 1;
  Handle conversation = begin(engine, request, NULL, 0);
  start_stream(conversation, request->cancel, stream);
  wait_until(&stream->started, 1);
  CALL(conversation_cancel_process, (Handle), (conversation));
  stream->held = 0;
  wait_until(&stream->ended, 1);
  report("cancelled", stream->error);
  DELETE(conversation_delete, conversation);
}
