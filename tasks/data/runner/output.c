/* Results go to stdout as records: `@runner KEY HEX;`.
 *
 * Drivers print there too, and adb may change line endings, so a record is marked at both ends and
 * its value is in hexadecimal. Each is one short write, which another thread cannot split and a
 * later crash cannot lose. A long value takes several records with the same key, and a text ends
 * with its NUL.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#include "runner.h"

enum { STDOUT = 1, BYTES_PER_RECORD = 128, ROOM_FOR_KEY = 64 };

static void write_record(const char *key, const unsigned char *bytes, size_t size) {
  char record[ROOM_FOR_KEY + 2 * BYTES_PER_RECORD];
  size_t length = snprintf(record, sizeof record, "@runner %s ", key);
  for (size_t i = 0; i < size; i++) {
    length += snprintf(record + length, sizeof record - length, "%02x", bytes[i]);
  }
  length += snprintf(record + length, sizeof record - length, ";\n");
  write(STDOUT, record, length);
}

void report_bytes(const char *key, const void *value, size_t size) {
  const unsigned char *bytes = value;
  while (size > BYTES_PER_RECORD) {
    write_record(key, bytes, BYTES_PER_RECORD);
    bytes += BYTES_PER_RECORD;
    size -= BYTES_PER_RECORD;
  }
  write_record(key, bytes, size);
}

void report(const char *key, const char *text) { report_bytes(key, text, strlen(text) + 1); }

void report_number(const char *key, double number) { report_bytes(key, &number, sizeof number); }

/* Skips the finalisers: a crash in those of a half-made engine would hide the first fault. */
void fail(const char *message) {
  report("error", message);
  _exit(1);
}
