# LiteRT-LM 0.20.1 for Android, built from upstream's source with 16 KB pages.
# These pins have not been built. They follow upstream's build files and two wrappers' scripts.
# You need Bazelisk and NDK r28b or newer. A cold build takes about an hour. Run:
#
#     litert-bundler bump 0.20.1   # fills in the commit, and builds
schema: 1
version: 0.20.1
upstream:
  repository: https://github.com/google-ai-edge/LiteRT-LM
ndk: 28

targets:
  android-arm64:
    min_api: 24
    sources:
      - git: https://github.com/google-ai-edge/LiteRT-LM
        commit: "{commit}"
        files: # the two prebuilt libraries that the runtime links
          prebuilt/android_arm64/libGemmaModelConstraintProvider.so: "*"
          prebuilt/android_arm64/libwebgpu_dawn.so: "*"
    build: [runtime]

builds:
  runtime:
    bazel:
      source: {git: "https://github.com/google-ai-edge/LiteRT-LM", commit: "{commit}"}
      label:
        - //c:litert-lm
        # Leave this one out if `plugin-unused` says that the runtime has the sampler built in.
        # The WebGPU sampler is //runtime/components:top_k_webgpu_sampler_so.
        - //runtime/components:top_k_opencl_sampler_so
      flags:
        - --define=resolve_symbols_in_exec=false
        - --define=keep_litertlm_symbols=true # for `symbols`; upstream otherwise strips as it links
      target_flags:
        android-arm64: [--config=android_arm64]
      files: # the public headers; those named *_internal.h are C++
        c/api_export.h: include/c/
        c/conversation.h: include/c/
        c/embedding_engine.h: include/c/
        c/engine.h: include/c/
        c/error_reporter.h: include/c/
        c/experimental.h: include/c/
        c/model_info.h: include/c/
    output: [liblitert-lm.so, libLiteRtTopKOpenClSampler.so]

package:
  symbols: true
