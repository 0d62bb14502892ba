/* SPDX-License-Identifier: Apache-2.0 */
#include "preflight_constants.h"
#include "preflight_support.h"

#define NAME_SIZE 160

/* Every engine asks for the first three. Which later ones it asks for depends on its version. */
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

static int runtime_holds(void *runtime, const char *string) {
  Loaded library = library_at(dlsym(runtime, "litert_lm_engine_create"));
  return holds_string(&library, string);
}

/* A runtime that exports no slots shows what it asks for by the names that it holds for dlsym. */
static int asks_for(void *runtime, const char *kind, const char *function) {
  if (find(runtime, kind, function, "_Static")) return 1;
  if (find(runtime, kind, "Create", "_Static")) return 0;
  char name[NAME_SIZE];
  return runtime_holds(runtime, spell(name, "LiteRtTopK", kind, "Sampler_", function, ""));
}

/* If not, dlerror() names the function that is missing. */
static int has_functions(void *plug_in, void *runtime, const char *kind) {
  for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
    if (find(plug_in, kind, FUNCTIONS[i], "")) continue;
    if (i < ALWAYS_ASKED || asks_for(runtime, kind, FUNCTIONS[i])) {
      find(plug_in, kind, FUNCTIONS[i], ""); /* again, as asks_for has replaced the error */
      return 0;
    }
  }
  return 1;
}

static int is_built_in(void *runtime, const char *kind) {
  void **slot = find(runtime, kind, "Create", "_Static");
  if ((slot && *slot) || find(runtime, kind, "Create", "")) return 1;
  if (slot) return 0;
  /* From 0.19 only the C API is exported. The sampler's class still shows in its RTTI name. */
  char name[NAME_SIZE];
  return runtime_holds(runtime, spell(name, "N6litert2lm17TopK", kind, "SamplerE", "", ""));
}

/* The runtime has our name or upstream's. `errors` gets the loader's reason for each that fails. */
static void *open_runtime(Text *errors) {
  void *runtime = dlopen("libLiteRtLm.so", RTLD_NOW);
  if (runtime) return runtime;
  append(errors, dlerror());
  runtime = dlopen("liblitert-lm.so", RTLD_NOW);
  if (runtime) return runtime;
  append(errors, "; ");
  append(errors, dlerror());
  return NULL;
}

EXPORT int32_t litertlm_preflight_sampler(const char *kind, char *message, size_t message_size) {
  Text text = text_in(message, message_size);
  char name[NAME_SIZE];

  /* The runtime comes first, as in an app: one linked with `-z global` serves the plug-in's imports. */
  void *runtime = open_runtime(&text);
  if (!runtime) return LITERTLM_SAMPLER_UNUSABLE;
  text = text_in(message, message_size);
  /* From 0.19 the built-in sampler is tried first. Only that order has this message. */
  if (is_built_in(runtime, kind) && runtime_holds(runtime, "Static WebGPU sampler not available (")) {
    dlerror();
    return LITERTLM_SAMPLER_BUILT_IN;
  }
  void *plug_in = dlopen(spell(name, "libLiteRtTopK", kind, "Sampler", "", ".so"), RTLD_NOW);
  int32_t result = LITERTLM_SAMPLER_PLUG_IN;
  if (!plug_in || !has_functions(plug_in, runtime, kind)) {
    append(&text, dlerror());
    result = is_built_in(runtime, kind) ? LITERTLM_SAMPLER_BUILT_IN : LITERTLM_SAMPLER_UNUSABLE;
  }
  dlerror(); /* clear the error, so that the caller does not find it */
  return result;
}

#ifdef __ANDROID__

/* Whether the engine is sure to choose an OpenCL sampler that opens OpenCL in the ways that we know.
 * Without OpenCL, it takes a WebGPU sampler if it has one, and with no sampler at all it samples on the CPU.
 */
int sampler_needs_opencl(void) {
  if (litertlm_preflight_sampler("WebGpu", NULL, 0) != LITERTLM_SAMPLER_UNUSABLE) return 0;
  int32_t source = litertlm_preflight_sampler("OpenCl", NULL, 0);
  if (source == LITERTLM_SAMPLER_UNUSABLE) return 0;
  Text no_errors = text_in(NULL, 0);
  void *runtime = open_runtime(&no_errors);
  if (dlsym(runtime, "clGetPlatformIDs")) return 0; /* it links a driver */
  void *function = dlsym(runtime, "litert_lm_engine_create");
  if (source == LITERTLM_SAMPLER_PLUG_IN)
    function = find(dlopen("libLiteRtTopKOpenClSampler.so", RTLD_NOW), "OpenCl", "Create", "");
  Loaded holder = library_at(function);
  return holds_string(&holder, "Can not find OpenCL library on this device");
}

#endif
