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

/* Tells where the engine would get the sampler `kind` ("OpenCl" or "WebGpu"), trying as the engine does:
 * first libLiteRtTopK<kind>Sampler.so, then the copy in libLiteRtLm.so. Loads both libraries and leaves
 * them loaded. If the plug-in is not usable, `message` holds the loader's reason.
 */
int32_t litertlm_preflight_sampler(const char *kind, char *message, size_t message_size);

#ifdef __cplusplus
}
#endif
#endif
