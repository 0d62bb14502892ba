# Relinks a small stand-in for the runtime with Bazel, for 16 KB pages. With Bazel 7 and gcc installed, run:
#
#     python pack_source.py && litert-bundler
schema: 1
version: 0.0.1

targets:
  linux-x86_64:
    page_size: 16384
    build: [runtime, sampler, preflight]

builds:
  runtime:
    bazel:
      source:
        path: source.tar
        sha256: d1226d188142a3e6227b1dedb98b0f6b255ef6eb49dc9f03bb66972bffed9e7a
      patches: [patches/environment.patch]
      overlay: overlay
      label: //bundle:runtime
      flags: [--define=runtime_tracing=on]
    output: libLiteRtLm.so
  sampler:
    cc: {sources: [sampler.c]}
    output: libLiteRtTopKWebGpuSampler.so
