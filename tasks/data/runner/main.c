/* runner SECONDS LIBRARY
 * runner SECONDS LIBRARY TRAITS MODEL BACKEND APPLY_AFFIXES MAX_TOKENS TOOLS
 *        SESSION STREAM SECOND_TURN TOOL_CALL CONSTRAINED CANCEL [PLUG_IN...]
 *
 * The first form only opens the library. SIGALRM ends either after SECONDS.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "runner.h"

enum {
  SECONDS = 1, LIBRARY, TRAITS, MODEL, BACKEND, APPLY_AFFIXES, MAX_TOKENS, TOOLS,
  SESSION, STREAM, SECOND_TURN, TOOL_CALL, CONSTRAINED, CANCEL, PLUG_INS
};

int main(int count, char **arguments) {
  _Bool only_load = count == LIBRARY + 1;
  if (!only_load && count < PLUG_INS) fail("the runner was given the wrong number of arguments");
  alarm(atoi(arguments[SECONDS]));
  report("started", "");

  void *library = dlopen(arguments[LIBRARY], RTLD_NOW);
  if (!library) fail(dlerror());
  report("loaded", "");

  if (only_load) {
    report("finished", "");
    return 0;
  }
  Request request = {
      .traits = arguments[TRAITS],
      .model = arguments[MODEL],
      .backend = arguments[BACKEND],
      .apply_affixes = atoi(arguments[APPLY_AFFIXES]),
      .max_tokens = atoi(arguments[MAX_TOKENS]),
      .tools = arguments[TOOLS],
      .session = arguments[SESSION],
      .stream = arguments[STREAM],
      .second_turn = arguments[SECOND_TURN],
      .tool_call = arguments[TOOL_CALL],
      .constrained = arguments[CONSTRAINED],
      .cancel = arguments[CANCEL],
      .plug_ins = &arguments[PLUG_INS],
  };
  generate(library, &request);
  /* Skip the finalisers, which the first form judges. A GPU driver's threads are still running, and
   * a process that has generated correctly can crash at random on its way out. */
  _exit(0);
}
