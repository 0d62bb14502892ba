/* Opens libraries as an Android app does: in a linker namespace that has only the bundle's folder
 * and the public libraries. A plain program may use every library of the system.
 *
 * The run environment asks for that by setting two lists, which have colons between their items:
 *   APP_PUBLIC     the system libraries that an app may use. Those that are absent are left out.
 *   APP_PERMITTED  further folders from which a file may be opened by its path.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "runner.h"

enum { ISOLATED = 1, USE_NAMESPACE = 0x200, LONGEST_NAME = 256, LONGEST_LIST = 8192 };
static const char BUNDLE[] = "bundle";

typedef struct Namespace Namespace;
typedef struct { /* android_dlextinfo */
  unsigned long flags, unused[4];
  Namespace *namespace;
} Options;

/* Each is NULL where the system lacks it. */
#define OPTIONAL __attribute__((weak))
OPTIONAL void *android_dlopen_ext(const char *name, int flags, const Options *options);
/* Android 7 */
OPTIONAL _Bool android_init_namespaces(const char *public, const char *folder);
OPTIONAL Namespace *android_create_namespace(const char *name, const char *first_folder,
                                             const char *folder, unsigned long type,
                                             const char *permitted, Namespace *parent);
/* Android 8 and later */
OPTIONAL Namespace *__loader_android_create_namespace(const char *name, const char *first_folder,
                                                      const char *folder, unsigned long type,
                                                      const char *permitted, Namespace *parent,
                                                      const void *caller);
OPTIONAL _Bool __loader_android_link_namespaces(Namespace *from, Namespace *to, const char *names);
OPTIONAL Namespace *__loader_android_get_exported_namespace(const char *name);

/* From Android 11, a few public libraries lie in these, and not in the default namespace. */
static const char *const MODULES[] = {"com_android_art", "com_android_i18n",
                                      "com_android_neuralnetworks"};

static Options options = {.flags = USE_NAMESPACE};

/* An app starts with its public libraries loaded, so that no file of its own can replace one. */
static const char *open_public_libraries(const char *names) {
  static char opened[LONGEST_LIST];
  size_t used = 0;
  while (*names && used + LONGEST_NAME < sizeof opened) {
    char name[LONGEST_NAME];
    int length = 0;
    while (names[length] && names[length] != ':') length++;
    snprintf(name, sizeof name, "%.*s", length, names);
    names += names[length] ? length + 1 : length;
    if (dlopen(name, RTLD_NOW)) {
      used += snprintf(opened + used, sizeof opened - used, used ? ":%s" : "%s", name);
    }
  }
  return opened;
}

static Namespace *create_namespace(const char *public, const char *permitted) {
  if (__loader_android_create_namespace && __loader_android_link_namespaces) {
    Namespace *app = __loader_android_create_namespace("app", NULL, BUNDLE, ISOLATED, permitted,
                                                       NULL, (const void *)create_namespace);
    if (!app || !__loader_android_link_namespaces(app, NULL, public)) return NULL;
    for (size_t i = 0; i < sizeof MODULES / sizeof *MODULES; i++) {
      if (!__loader_android_get_exported_namespace) break;
      Namespace *module = __loader_android_get_exported_namespace(MODULES[i]);
      if (module) __loader_android_link_namespaces(app, module, public);
    }
    return app;
  }
  if (android_init_namespaces && android_init_namespaces(public, BUNDLE)) {
    return android_create_namespace("app", NULL, BUNDLE, ISOLATED, permitted, NULL);
  }
  return NULL;
}

void become_an_app(void) {
  const char *public = getenv("APP_PUBLIC");
  if (!public) return;
  options.namespace = create_namespace(open_public_libraries(public), getenv("APP_PERMITTED"));
  if (!options.namespace) {
    report("no-namespace", "");
    _exit(1);
  }
  report("isolated", "");
}

void *open_library(const char *name, int flags) {
  return options.namespace ? android_dlopen_ext(name, flags, &options) : dlopen(name, flags);
}
