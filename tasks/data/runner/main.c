/* runner SECONDS LIBRARY...
 * runner SECONDS LIBRARY -- TRAITS MODEL BACKEND APPLY_AFFIXES MAX_TOKENS CACHE_MEGABYTES TOOLS
 *        SESSION STREAM SECOND_TURN SECOND_CONVERSATION TOOL_CALL CANCEL RESTART SAMPLERS
 *        CONSTRAINED [PLUG_IN...]
 *
 * The first form only opens the libraries, in order. SIGALRM ends either after SECONDS.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "runner.h"

enum { SECONDS = 1, LIBRARIES };
enum { /* counted from the -- */
  TRAITS = 1, MODEL, BACKEND, APPLY_AFFIXES, MAX_TOKENS, CACHE_MEGABYTES, TOOLS,
  SESSION, STREAM, SECOND_TURN, SECOND_CONVERSATION, TOOL_CALL, CANCEL, RESTART, SAMPLERS,
  CONSTRAINED, PLUG_INS
};
enum { AT_PAGESZ = 6 };

/* The kernel's own word: an emulator may ignore the size that it was asked for. */
static void report_page_size(void) {
  unsigned long (*getauxval)(unsigned long) = dlsym(RTLD_DEFAULT, "getauxval");
  if (getauxval) report_number("page-size", getauxval(AT_PAGESZ));
}

int main(int count, char **words) {
  int separator = LIBRARIES;
  while (separator < count && strcmp(words[separator], "--") != 0) separator++;
  _Bool only_load = separator == count;
  if (separator == LIBRARIES || (!only_load && count < separator + PLUG_INS)) {
    fail("the runner was given the wrong number of arguments");
  }
  alarm(atoi(words[SECONDS]));
  become_an_app();
  report_page_size();
  report_cpu();
  report("started", "");

  void *library = NULL;
  for (int i = LIBRARIES; i < separator; i++) {
    library = open_library(words[i], RTLD_NOW);
    if (!library) fail(dlerror());
    report("loaded", words[i]);
  }
  if (only_load) {
    report("finished", "");
    return 0;
  }
  char **arguments = &words[separator];
  Request request = {
      .traits = arguments[TRAITS],
      .model = arguments[MODEL],
      .backend = arguments[BACKEND],
      .apply_affixes = atoi(arguments[APPLY_AFFIXES]),
      .max_tokens = atoi(arguments[MAX_TOKENS]),
      .cache_megabytes = atoi(arguments[CACHE_MEGABYTES]),
      .tools = arguments[TOOLS],
      .session = arguments[SESSION],
      .stream = arguments[STREAM],
      .second_turn = arguments[SECOND_TURN],
      .second_conversation = arguments[SECOND_CONVERSATION],
      .tool_call = arguments[TOOL_CALL],
      .cancel = arguments[CANCEL],
      .restart = arguments[RESTART],
      .samplers = arguments[SAMPLERS],
      .constrained = arguments[CONSTRAINED],
      .plug_ins = &arguments[PLUG_INS],
  };
  generate(library, &request);
  /* Skip the finalisers, which the first form judges. A GPU driver's threads are still running, and
   * a process that has generated correctly can crash at random on its way out. */
  _exit(0);
}
