#!/usr/bin/env bash
# The script that wrapper maintainers use today. usage: baseline.sh OUT COMPRESSOR JOBS WHEEL...
set -euo pipefail
out=$1 compressor=$2 jobs=$3
shift 3

bundle() {
  local wheel=$1 folder
  folder=$out/$(basename "$wheel")
  mkdir -p "$folder"
  sha256sum "$wheel"
  unzip -q -j "$wheel" litert_lm/liblitert-lm.so -d "$folder"
  mv "$folder/liblitert-lm.so" "$folder/libLiteRtLm.so"
  # shellcheck disable=SC2016
  patchelf --set-soname libLiteRtLm.so --set-rpath '$ORIGIN' "$folder/libLiteRtLm.so"
  readelf -dlW "$folder/libLiteRtLm.so"
  nm -D "$folder/libLiteRtLm.so" >/dev/null
  tar -c -I "$compressor" -f "$folder.tar.gz" -C "$folder" .
  sha256sum "$folder.tar.gz"
}

export -f bundle
export out compressor
printf '%s\0' "$@" | xargs -0 -n 1 -P "$jobs" bash -euc 'bundle "$1"' _
