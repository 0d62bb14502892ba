/* SPDX-License-Identifier: Apache-2.0 */
#include "preflight_support.h"
#include "preflight_vulkan.h"

typedef struct {
  int32_t count; /* -1: Vulkan cannot be queried */
  litertlm_vulkan_device *devices;
  const char *failure;
} Probe;

#ifdef __ANDROID__

static const Probe *probe(void) {
  static const Probe none = {-1, NULL, NULL};
  return &none;
}

/* Every way that the runtime has: four names, each opened plainly or through the vendor's namespace, and a
 * driver that the process has already. A library that opens is left open, as the engine is about to want it.
 */
static int opencl_may_open(void) {
  static const char *const names[] = {"libOpenCL.so", "libGLES_mali.so", "libOpenCL-pixel.so", "libOpenCL-car.so"};
  typedef void *(*Open)(const char *name, int flags);
  void *support = dlopen("libvndksupport.so", RTLD_NOW);
  Open open_as_vendor = (Open)dlsym(support ? support : RTLD_DEFAULT, "android_load_sphal_library");
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (dlopen(names[i], RTLD_NOW) || (open_as_vendor && open_as_vendor(names[i], RTLD_NOW))) return 1;
  return dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != NULL;
}

static int gpu_is_unusable(void) {
  int unusable = !opencl_may_open() && sampler_needs_opencl();
  dlerror(); /* clear the error, so that the caller does not find it */
  return unusable;
}

static void explain_going_ahead(Text *text) {
  append(text, "Nothing shows that the engine would lack OpenCL. The request goes ahead.");
}

static void explain_refusal(Text *text) {
  append(text, "OpenCL cannot be opened, so the engine would fail at its first token. Declare libOpenCL.so and "
               "libvndksupport.so with uses-native-library in the app's manifest, or ask for the CPU.");
}

#else

/* libc is in every process, and looking it up here keeps it out of DT_NEEDED. */
#define LIBC(result, name, ...) ((result (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

static const char *list_devices(Probe *found, void *instance, EnumerateDevices enumerate, GetProperties describe) {
  uint32_t room = 0;
  if (enumerate(instance, &room, NULL) != RESULT_SUCCESS || room > INT32_MAX) return "listing the devices failed";
  if (room == 0) {
    found->count = 0;
    return NULL;
  }
  const char *failure = NULL;
  uint32_t count = room;
  void **handles = LIBC(void *, calloc, size_t, size_t)(room, sizeof *handles);
  found->devices = LIBC(void *, calloc, size_t, size_t)(room, sizeof *found->devices); /* kept for good */
  if (!handles || !found->devices) {
    failure = "there is no memory for the list of devices";
  } else if (enumerate(instance, &count, handles) != RESULT_SUCCESS || count > room) {
    failure = "the list of devices is incomplete"; /* the one left out could be hardware */
  } else {
    for (uint32_t i = 0; i < count; i++) {
      DeviceProperties properties;
      describe(handles[i], &properties);
      found->devices[i].type = properties.deviceType;
      for (int at = 0; at < DEVICE_NAME_SIZE && properties.deviceName[at]; at++)
        found->devices[i].name[at] = properties.deviceName[at];
    }
    found->count = (int32_t)count;
  }
  LIBC(void, free, void *)(handles);
  return failure;
}

static const char *ask_loader(Probe *found) {
  void *loader = dlopen("libvulkan.so.1", RTLD_NOW); /* never closed: drivers do not all survive that */
  if (!loader) return "libvulkan.so.1 cannot be opened";
  CreateInstance create = (CreateInstance)dlsym(loader, "vkCreateInstance");
  DestroyInstance destroy = (DestroyInstance)dlsym(loader, "vkDestroyInstance");
  EnumerateDevices enumerate = (EnumerateDevices)dlsym(loader, "vkEnumeratePhysicalDevices");
  GetProperties describe = (GetProperties)dlsym(loader, "vkGetPhysicalDeviceProperties");
  if (!create || !destroy || !enumerate || !describe) return "the loader lacks a function of Vulkan 1.0";

  static const InstanceCreateInfo info = {.sType = TYPE_INSTANCE_CREATE_INFO};
  void *instance = NULL;
  if (create(&info, NULL, &instance) != RESULT_SUCCESS) return "no instance can be created, as when there is no driver";
  const char *failure = list_devices(found, instance, enumerate, describe);
  destroy(instance, NULL);
  return failure;
}

/* Runs once. pthread_once is not an option: before glibc 2.34 it would need libpthread. */
static const Probe *probe(void) {
  enum { NOT_STARTED, RUNNING, FINISHED };
  static int state = NOT_STARTED;
  static Probe found = {-1, NULL, NULL};
  int expected = NOT_STARTED;
  if (__atomic_compare_exchange_n(&state, &expected, RUNNING, 0, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
    found.failure = ask_loader(&found);
    dlerror(); /* clear the error, so that the caller does not find it */
    __atomic_store_n(&state, FINISHED, __ATOMIC_RELEASE);
  }
  while (__atomic_load_n(&state, __ATOMIC_ACQUIRE) != FINISHED) LIBC(int, usleep, unsigned)(1000);
  return &found;
}

static int gpu_is_unusable(void) {
  const Probe *found = probe();
  for (int32_t i = 0; i < found->count; i++)
    if (found->devices[i].type != LITERTLM_DEVICE_CPU) return 0;
  return found->count > 0;
}

static void explain_going_ahead(Text *text) {
  const Probe *found = probe();
  append(text, found->failure ? "There is no list of Vulkan devices: " : "Vulkan lists ");
  append(text, found->failure ? found->failure : found->count ? "a device that is not software" : "no device");
  append(text, ". The request goes ahead.");
}

static void explain_refusal(Text *text) {
  const Probe *found = probe();
  append(text, "every Vulkan device is software (");
  for (int32_t i = 0; i < found->count; i++) {
    append(text, i ? ", " : "");
    append(text, found->devices[i].name);
  }
  append(text, "), on which models can return wrong text. Install the GPU's Vulkan driver, or ask for the CPU.");
}

#endif

EXPORT int32_t litertlm_preflight_vulkan_devices(litertlm_vulkan_device *devices, size_t capacity) {
  const Probe *found = probe();
  for (int32_t i = 0; devices && i < found->count && (size_t)i < capacity; i++) {
    Text name = text_in(devices[i].name, sizeof devices[i].name);
    append(&name, found->devices[i].name);
    devices[i].type = found->devices[i].type;
  }
  return found->count;
}

EXPORT int32_t litertlm_preflight_backend(int32_t requested, char *message, size_t message_size) {
  Text text = text_in(message, message_size);
  if (requested == LITERTLM_BACKEND_CPU) return LITERTLM_BACKEND_CPU;
  if (requested != LITERTLM_BACKEND_GPU && requested != LITERTLM_BACKEND_AUTO) {
    append(&text, "The requested backend is none of CPU, GPU and AUTO.");
    return LITERTLM_BACKEND_REFUSED;
  }
  if (!gpu_is_unusable()) {
    explain_going_ahead(&text);
    return LITERTLM_BACKEND_GPU;
  }
  int refused = requested == LITERTLM_BACKEND_GPU;
  append(&text, refused ? "The GPU backend is refused on " : "Warning: using the CPU backend on ");
  append(&text, PREFLIGHT_TARGET ": ");
  explain_refusal(&text);
  return refused ? LITERTLM_BACKEND_REFUSED : LITERTLM_BACKEND_CPU;
}
