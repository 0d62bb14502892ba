/* Checks that an app can make on the device before it creates a LiteRT-LM engine.
 *
 * Every function is thread-safe. Every buffer belongs to the caller. A `message` may be NULL; otherwise it
 * receives at most `message_size` bytes, NUL included, and is cut short if need be.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef LITERTLM_PREFLIGHT_H
#define LITERTLM_PREFLIGHT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  LITERTLM_SAMPLER_UNUSABLE = 0, /* the engine will sample on the CPU */
  LITERTLM_SAMPLER_PLUG_IN = 1,
  LITERTLM_SAMPLER_BUILT_IN = 2
};

/* Tells where the engine would get the sampler `kind` ("OpenCl" or "WebGpu"), trying as the engine does.
 * Up to 0.18 that is first libLiteRtTopK<kind>Sampler.so, then the copy in libLiteRtLm.so (or liblitert-lm.so).
 * From 0.19 the copy comes first. The libraries that were tried stay loaded. If the plug-in was tried and is not
 * usable, `message` holds the loader's reason.
 */
int32_t litertlm_preflight_sampler(const char *kind, char *message, size_t message_size);

enum { /* VkPhysicalDeviceType */
  LITERTLM_DEVICE_OTHER = 0,
  LITERTLM_DEVICE_INTEGRATED_GPU = 1,
  LITERTLM_DEVICE_DISCRETE_GPU = 2,
  LITERTLM_DEVICE_VIRTUAL_GPU = 3,
  LITERTLM_DEVICE_CPU = 4
};

typedef struct {
  int32_t type;
  char name[260]; /* Vulkan's 256 bytes, and always a NUL */
} litertlm_vulkan_device;

/* Copies up to `capacity` of the Vulkan devices, and returns how many there are. Returns -1 if no complete
 * list can be had, and always on Android. `devices` may be NULL.
 *
 * The system's Vulkan loader is asked once in the life of the process, by the first call that needs it.
 */
int32_t litertlm_preflight_vulkan_devices(litertlm_vulkan_device *devices, size_t capacity);

enum {
  LITERTLM_BACKEND_REFUSED = -1, /* only as a result */
  LITERTLM_BACKEND_CPU = 0,
  LITERTLM_BACKEND_GPU = 1,
  LITERTLM_BACKEND_AUTO = 2 /* only as a request: the GPU, unless it would be refused */
};

/* Returns the backend to create the engine with. In two cases GPU is REFUSED, AUTO gives CPU, and `message`
 * has the cause:
 *   - on Linux, if Vulkan lists devices and all are software;
 *   - on Android, if OpenCL cannot be opened and the engine would need it to sample. This loads the OpenCL
 *     driver, or else the runtime and its samplers, and leaves them loaded.
 * In every other case the request stands, and AUTO gives GPU. A request for CPU touches nothing.
 */
int32_t litertlm_preflight_backend(int32_t requested, char *message, size_t message_size);

#ifdef __cplusplus
}
#endif
#endif
