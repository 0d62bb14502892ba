/* runner SECONDS LIBRARY...
 * runner SECONDS LIBRARY -- REQUEST
 *
 * The first form only opens the libraries, in order. SIGALRM ends either after SECONDS.
 * REQUEST is a file, since a prompt can be longer than an argument. It holds the fields of a
 * Request in their order, and each ends with a NUL.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "runner.h"

enum { SECONDS = 1, LIBRARIES };
enum { AT_PAGESZ = 6, O_RDONLY = 0, SEEK_SET = 0, SEEK_END = 2 };

/* Ask the kernel, since an emulator may ignore the size that it was asked for. */
static void report_page_size(void) {
  unsigned long (*getauxval)(unsigned long) = dlsym(RTLD_DEFAULT, "getauxval");
  if (getauxval) report_number("page-size", getauxval(AT_PAGESZ));
}

static const char *next_field(const char **rest) {
  const char *field = *rest;
  *rest += strlen(field) + 1;
  return field;
}

static Request read_request(const char *path) {
  int file = open(path, O_RDONLY);
  long size = lseek(file, 0, SEEK_END);
  char *bytes = size > 0 ? malloc(size) : NULL;
  if (!bytes || lseek(file, 0, SEEK_SET) != 0 || read(file, bytes, size) != size) {
    fail("the runner cannot read its request");
  }
  const char *rest = bytes;
  Request request;
  request.traits = next_field(&rest);
  request.major_version = atoi(next_field(&rest));
  request.model = next_field(&rest);
  request.backend = next_field(&rest);
  request.apply_affixes = atoi(next_field(&rest));
  request.max_tokens = atoi(next_field(&rest));
  request.cache_megabytes = atoi(next_field(&rest));
  request.tools = next_field(&rest);
  request.session = next_field(&rest);
  request.stream = next_field(&rest);
  request.second_turn = next_field(&rest);
  request.second_conversation = next_field(&rest);
  request.tool_call = next_field(&rest);
  request.cancel = next_field(&rest);
  request.restart = next_field(&rest);
  request.samplers = next_field(&rest);
  request.constrained = next_field(&rest);
  request.plug_ins = rest;
  return request;
}

int main(int count, char **arguments) {
  int separator = LIBRARIES;
  while (separator < count && strcmp(arguments[separator], "--") != 0) separator++;
  _Bool only_load = separator == count;
  if (separator == LIBRARIES || (!only_load && count != separator + 2)) {
    fail("the runner was given the wrong number of arguments");
  }
  Request request;
  if (!only_load) request = read_request(arguments[separator + 1]);
  alarm(atoi(arguments[SECONDS]));
  become_an_app();
  report_page_size();
  report_cpu();
  report("started", "");

  void *library = NULL;
  for (int i = LIBRARIES; i < separator; i++) {
    library = open_library(arguments[i], RTLD_NOW);
    if (!library) fail(dlerror());
    report("loaded", arguments[i]);
  }
  if (only_load) {
    report("finished", "");
    return 0;
  }
  generate(library, &request);
  /* Skip the finalisers, which a load-only run checks. A GPU driver's threads are still running, and
   * a process that has generated correctly can crash at random on its way out. */
  _exit(0);
}
