# yaml-language-server: $schema=pins.schema.json
# What goes into each bundle. Every key is described in docs/keys.md of litert-bundler.
schema: 1
version: 0.20.1

targets:
  android-arm64:
    min_api: 24 # the oldest Android that the bundle must load on
    cpu_features: [] # must run on every CPU of this ABI
    sources:
      - wheel: litert-lm-api
        platform: android_23_arm64_v8a
        sha256: 32aea3a8712bd9a8a00895d27f7ffd5c6a0689d5a4e55bb97badc71f0a001357
        size: 7852079
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
    build: [preflight]

  android-x86_64:
    min_api: 24
    cpu_features: []
    sources:
      - wheel: litert-lm-api
        platform: android_23_x86_64
        sha256: 76c5550d9a066076361ffbc21f60b3cba83288a6f1c57ca1c72063c0b565909b
        size: 8827943
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
    build: [preflight]

  linux-arm64:
    glibc: "2.27" # the oldest glibc that the bundle must load on
    cpu_features: [aes, dotprod, fp16, rcpc, sha2] # what a device's CPU must have
    sources:
      - wheel: litert-lm-api
        platform: manylinux_2_27_aarch64
        sha256: 2317eec0e06b8520e4d17310a109c405cf34ebf3af42ff4d46eb3b76c99b95e1
        size: 27698086
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
    build: [preflight]

  linux-x86_64:
    glibc: "2.27"
    cpu_features: [aes, avx]
    sources:
      - wheel: litert-lm-api
        platform: manylinux_2_27_x86_64
        sha256: 223592766f7ad3495bcdafa3a02fe339b0af6541d2d1bf9ff22dbded63eeea60
        size: 28672297
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
    build: [preflight]
