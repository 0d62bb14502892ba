# What goes into each bundle. Every key is described in docs/pins.md of litert-bundler.
schema: 1
version: 0.18.1

targets:
  android-arm64:
    min_api: 24 # the wheel's tag says 23, but the library imports a function of API 24
    cpu_features: [] # under qemu, it has to run on a Cortex-A53
    sources:
      - wheel: litert-lm-api
        platform: android_23_arm64_v8a
        sha256: 95826534a48f79a8fbcc6b47838d1a85cbfdebe7f1c7939d98780167a74fb1de
        size: 14243339
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
    build: [preflight]
    patch:
      libLiteRtLm.so:
        keep_exports: [litert_lm_*, LiteRt*, kLiteRt*]

  android-x86_64:
    min_api: 24
    cpu_features: []
    sources:
      - wheel: litert-lm-api
        platform: android_23_x86_64
        sha256: 1c7940aedcad3ea1946016bf4c457cc438bd9ebe508f52705174568ab1cd0338
        size: 15331266
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
    build: [preflight]
    patch:
      libLiteRtLm.so:
        keep_exports: [litert_lm_*, LiteRt*, kLiteRt*]

  linux-arm64:
    glibc: "2.27"
    sources:
      - wheel: litert-lm-api
        platform: manylinux_2_27_aarch64
        sha256: 9c0e02bf7596693d9adbf6bfbb1bf08ae60c61abf9fa22dff19e5afe6af276f2
        size: 46425916
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
    build: [preflight]
    patch:
      libLiteRtLm.so:
        keep_exports: [litert_lm_*, LiteRt*, kLiteRt*]

  linux-x86_64:
    glibc: "2.27"
    sources:
      - wheel: litert-lm-api
        platform: manylinux_2_27_x86_64
        sha256: b2fe9b9a87afe991a7b0d29615b0bfc3d41c7a0ac28e9c54436676482bca2e5b
        size: 47051755
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
    build: [preflight]
    patch:
      libLiteRtLm.so:
        keep_exports: [litert_lm_*, LiteRt*, kLiteRt*]
