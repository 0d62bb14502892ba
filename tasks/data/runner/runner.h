/* The runner: a program that opens a library as an app does, and can generate text with it.
 * smoke/runner.py writes its arguments and reads its output.
 *
 * It is compiled without system headers, so that the embedded toolchain can build it for Android.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef RUNNER_H
#define RUNNER_H

typedef __SIZE_TYPE__ size_t;
#define NULL ((void *)0)

/* From libdl and libc. These are the same in glibc and in 64-bit Bionic. */
#define RTLD_LAZY 1
#define RTLD_NOW 2
#define RTLD_NOLOAD 4
#define RTLD_DEFAULT NULL
void *dlopen(const char *name, int flags);
void *dlsym(void *library, const char *name);
char *dlerror(void);

unsigned alarm(unsigned seconds);
int atoi(const char *text);
_Noreturn void _exit(int status);
char *getenv(const char *name);
long lseek(int file, long offset, int whence);
void *malloc(size_t size);
int open(const char *path, int flags, ...);
long read(int file, void *bytes, size_t size);
int snprintf(char *buffer, size_t size, const char *format, ...);
int strcmp(const char *one, const char *other);
size_t strlen(const char *text);
char *strstr(const char *text, const char *part);
int usleep(unsigned microseconds);
long write(int file, const void *bytes, size_t size);

/* output.c */
void report_bytes(const char *key, const void *value, size_t size);
void report(const char *key, const char *text);
void report_number(const char *key, double number);
_Noreturn void fail(const char *message);

/* cpu.c */
void report_cpu(void);

/* namespace.c */
void become_an_app(void);
void *open_library(const char *name, int flags);

/* generate.c */
typedef struct {
  const char *traits; /* of the API revision, as engine/c_api.py names them */
  int major_version;  /* of the C API, or 0 if the runtime does not tell it */
  const char *model;
  const char *backend;
  _Bool apply_affixes; /* those of the model, to a session's prompt */
  int max_tokens;
  int cache_megabytes; /* the room that the weight cache needs */
  const char *tools;
  /* What each step sends: a prompt to a session, or a message to a conversation. "" skips a step.
   * `restart` cannot be skipped. It goes to a session if `session` is given. */
  const char *session, *stream, *second_turn, *second_conversation, *tool_call, *cancel;
  const char *restart, *samplers, *constrained;
  const char *plug_ins; /* file names to look for after generating; an empty one ends the list */
} Request;

void generate(void *library, const Request *request);

#endif
