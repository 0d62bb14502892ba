/* SPDX-License-Identifier: Apache-2.0 */
#include "preflight_support.h"

#define NAME_SIZE 160

/* Every engine asks for the first three. It asks for a later one if it has a slot for the built-in copy. */
#define ALWAYS_ASKED 3
static const char *const FUNCTIONS[] = {
    "Create",       "Destroy",      "SampleToIdAndScoreBuffer",        "UpdateConfig",
    "CanHandleInput", "HandlesInput", "SetInferenceFuncAndInputTensors", "SetInputTensorsAndInferenceFunc",
};

static const char *spell(char name[NAME_SIZE], const char *prefix, const char *kind, const char *glue,
                         const char *function, const char *suffix) {
  Text text = text_in(name, NAME_SIZE);
  const char *parts[] = {prefix, kind, glue, function, suffix};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) append(&text, parts[i]);
  return name;
}

static void *find(void *library, const char *kind, const char *function, const char *suffix) {
  char name[NAME_SIZE];
  return library ? dlsym(library, spell(name, "LiteRtTopK", kind, "Sampler_", function, suffix)) : NULL;
}

/* If not, dlerror() names the function that is missing. */
static int has_functions(void *plug_in, void *runtime, const char *kind) {
  for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
    int asked = i < ALWAYS_ASKED || find(runtime, kind, FUNCTIONS[i], "_Static");
    if (asked && !find(plug_in, kind, FUNCTIONS[i], "")) return 0;
  }
  return 1;
}

static int is_built_in(void *runtime, const char *kind) {
  void **slot = find(runtime, kind, "Create", "_Static");
  return (slot && *slot) || find(runtime, kind, "Create", "");
}

EXPORT int32_t litertlm_preflight_sampler(const char *kind, char *message, size_t message_size) {
  Text text = text_in(message, message_size);
  char name[NAME_SIZE];

  /* The runtime comes first, as in an app: one linked with `-z global` serves the plug-in's imports. */
  void *runtime = dlopen("libLiteRtLm.so", RTLD_NOW);
  if (!runtime) {
    append(&text, dlerror());
    return LITERTLM_SAMPLER_UNUSABLE;
  }
  void *plug_in = dlopen(spell(name, "libLiteRtTopK", kind, "Sampler", "", ".so"), RTLD_NOW);
  int32_t result = LITERTLM_SAMPLER_PLUG_IN;
  if (!plug_in || !has_functions(plug_in, runtime, kind)) {
    append(&text, dlerror());
    result = is_built_in(runtime, kind) ? LITERTLM_SAMPLER_BUILT_IN : LITERTLM_SAMPLER_UNUSABLE;
  }
  dlerror(); /* leave no error of ours for the caller to find */
  return result;
}
