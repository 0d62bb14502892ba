/* Calls into LiteRT-LM's C API, in any of its revisions.
 *
 * engine/c_api.py has the table of revisions, and lists the functions that each must export.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef API_H
#define API_H

#include "runner.h"

typedef void *Handle;

/* The runtime, and the traits of its revision. */
typedef struct {
  void *library;
  const char *traits; /* each between commas */
} Api;
extern Api api;

/* api.c */
_Bool has_trait(const char *name);
void *find(const char *name);
void check(_Bool succeeded, const char *name);

/* These macros take a function's name, then its parameter types and its arguments in brackets. */
#define LIST(...) __VA_ARGS__
#define HAS(name) (dlsym(api.library, "litert_lm_" #name) != NULL)
#define FUNCTION(result, name, ...) ((result(*)(__VA_ARGS__))find("litert_lm_" #name))

/* Calls a function that has no result. */
#define CALL(name, types, arguments)                                               \
  do {                                                                             \
    if (has_trait("statuses")) {                                                   \
      check(FUNCTION(int, name, LIST types) arguments == 0, #name);                \
    } else {                                                                       \
      FUNCTION(void, name, LIST types) arguments;                                  \
    }                                                                              \
  } while (0)

/* Calls a function whose result is a `type`. It is 0 if the call fails. */
#define VALUE(type, name, types, arguments)                                        \
  ({                                                                               \
    type value = 0;                                                                \
    if (!has_trait("statuses")) {                                                  \
      value = FUNCTION(type, name, LIST types) arguments;                          \
    } else if (FUNCTION(int, name, LIST types, type *)(LIST arguments, &value)) {  \
      value = 0;                                                                   \
    }                                                                              \
    value;                                                                         \
  })

/* Calls a function whose result is a pointer, which must not be NULL. */
#define GET(name, types, arguments)                                                \
  ({                                                                               \
    Handle result = VALUE(Handle, name, types, arguments);                         \
    check(result != NULL, #name);                                                  \
    result;                                                                        \
  })

/* The same for a function that takes no argument. */
#define CREATE(name)                                                               \
  ({                                                                               \
    Handle result = NULL;                                                          \
    if (has_trait("statuses")) {                                                   \
      CALL(name, (Handle *), (&result));                                           \
    } else {                                                                       \
      result = FUNCTION(Handle, name, void)();                                     \
    }                                                                              \
    check(result != NULL, #name);                                                  \
    result;                                                                        \
  })

#define DELETE(name, handle) FUNCTION(void, name, Handle)(handle)

/* figures.c */
void report_first_answer(const Request *request, Handle benchmark);

/* session.c */
enum { SAMPLER_TOP_K = 1, SAMPLER_TOP_P = 2, SAMPLER_GREEDY = 3 };
Handle create_session_config(const Request *request);
void run_session(Handle engine, const Request *request, const char *prompt, const char *step);
void try_sampler(Handle engine, const Request *request, int type, const char *name);

/* converse.c */
void chat(Handle engine, const Request *request, const char *message, const char *step,
          const char *second_turn);
void offer_tool(Handle engine, const Request *request, const char *message, const char *step,
                _Bool constrained);
void cancel(Handle engine, const Request *request);

#endif
