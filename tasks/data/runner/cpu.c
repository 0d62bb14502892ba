/* Reports the registers that list the CPU's features. smoke/cpu.py names their bits.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "runner.h"

#if defined(__aarch64__)
enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };

void report_cpu(void) {
  unsigned long (*getauxval)(unsigned long) = dlsym(RTLD_DEFAULT, "getauxval");
  if (!getauxval) return;
  unsigned registers[] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
  report_bytes("cpu", registers, sizeof registers);
}
#else
typedef struct {
  unsigned eax, ebx, ecx, edx;
} Leaf;

static Leaf cpuid(unsigned number) {
  Leaf leaf;
  __asm__("cpuid"
          : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
          : "a"(number), "c"(0));
  return leaf;
}

void report_cpu(void) {
  _Bool has_leaf_7 = cpuid(0).eax >= 7;
  unsigned registers[] = {cpuid(1).ecx, has_leaf_7 ? cpuid(7).ebx : 0, cpuid(0x80000001).ecx};
  report_bytes("cpu", registers, sizeof registers);
}
#endif
