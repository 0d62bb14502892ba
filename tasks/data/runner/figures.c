/* Reports the speed of the first answer, the memory in use and the plug-ins that are loaded.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "api.h"

/* Indices and counts were int before they were size_t. Each travels in one register. */
#define FIRST_TURN(type, name) VALUE(type, name, (Handle, size_t), (benchmark, 0))

/* A runtime need not export the getters, as no answer depends on them. */
static void report_speed(Handle benchmark) {
  if (HAS(benchmark_info_get_decode_token_count_at)) {
    report_number("tokens", (int)FIRST_TURN(size_t, benchmark_info_get_decode_token_count_at));
  }
  if (HAS(benchmark_info_get_decode_tokens_per_sec_at)) {
    report_number("decode-rate", FIRST_TURN(double, benchmark_info_get_decode_tokens_per_sec_at));
  }
  if (HAS(benchmark_info_get_prefill_tokens_per_sec_at)) {
    report_number("prefill-rate", FIRST_TURN(double, benchmark_info_get_prefill_tokens_per_sec_at));
  }
  if (HAS(benchmark_info_get_time_to_first_token)) {
    report_number("first-token",
                  VALUE(double, benchmark_info_get_time_to_first_token, (Handle), (benchmark)));
  }
  if (HAS(benchmark_info_delete)) DELETE(benchmark_info_delete, benchmark);
}

/* getrusage would count the peak of the process that started this one too. */
static void report_peak_memory(void) {
  static char status[4096];
  if (read(open("/proc/self/status", 0), status, sizeof status - 1) <= 0) return;
  const char *line = strstr(status, "VmHWM:");
  if (line) report_number("peak-memory", 1024.0 * atoi(line + strlen("VmHWM:")));
}

/* Call this before the session or conversation ends, which may unload the plug-ins. */
void report_first_answer(const Request *request, Handle benchmark) {
  static _Bool reported;
  if (reported) return;
  reported = 1;
  for (const char *name = request->plug_ins; *name; name += strlen(name) + 1) {
    if (open_library(name, RTLD_LAZY | RTLD_NOLOAD)) report("plug-in", name);
  }
  if (benchmark) report_speed(benchmark);
  report_peak_memory();
}
