/* Finds the functions of the C API, and ends the run if one fails.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "api.h"

Api api;

_Bool has_trait(const char *name) {
  char wanted[64];
  snprintf(wanted, sizeof wanted, ",%s,", name);
  return strstr(api.traits, wanted) != NULL;
}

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
