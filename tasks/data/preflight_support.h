/* What the preflight library would otherwise take from libc. It links against libdl alone, and is
 * compiled without system headers, so that the embedded toolchain can build it for Android too.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef PREFLIGHT_SUPPORT_H
#define PREFLIGHT_SUPPORT_H

#include "litertlm_preflight.h"

#define EXPORT __attribute__((visibility("default")))

/* The same in glibc and in 64-bit Bionic. */
#define RTLD_NOW 2
#define RTLD_DEFAULT ((void *)0)

void *dlopen(const char *name, int flags);
void *dlsym(void *library, const char *name);
char *dlerror(void);

/* In preflight_sampler.c, for Android. */
int sampler_needs_opencl(void);

typedef struct {
  char *at;
  size_t room;
} Text;

static inline Text text_in(char *buffer, size_t size) {
  Text text = {buffer, buffer ? size : 0};
  if (text.room) *buffer = 0;
  return text;
}

static inline void append(Text *text, const char *more) {
  for (; more && *more && text->room > 1; text->room--) *text->at++ = *more++;
  if (text->room) *text->at = 0;
}

#endif
