# Upstream's official C API zip as the source: its runtime, its own headers and its licence files.
# The zip is named after the C API's version, which `bump` reads from upstream's repository.
#
# To start, run `litert-bundler bump 0.20.1` in this folder. That fills in the commit, the value and the digests.
# The zip comes from GitHub, so this project has run these pins only against a stand-in for it.
schema: 1
version: 0.20.1
upstream:
  repository: https://github.com/google-ai-edge/LiteRT-LM
  derived:
    capi: {file: version.bzl, pattern: '^C_API_VERSION = "(.+)"'}

targets:
  android-arm64:
    sources:
      - url: &zip https://github.com/google-ai-edge/LiteRT-LM/releases/download/v{version}/litert_lm_c_api-{capi}.zip
        files:
          lib/android_arm64/liblitert-lm.so: libLiteRtLm.so
          include/: include/
          licenses/: licenses/

  linux-x86_64:
    sources:
      - url: *zip
        files:
          lib/linux_x86_64/liblitert-lm.so: libLiteRtLm.so
          include/: include/
          licenses/: licenses/
