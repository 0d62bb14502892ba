# A wrapper's whole release, from small stand-ins for upstream's repositories. It needs no network.
# On Linux x86-64, with Bazel 7, gcc, llvm-strip and git-lfs installed, run:
#
#     ./release.sh
#
# Then `./release.sh bump 0.2.0` passes, and `./release.sh bump 0.3.0` stops at `abi-break`.
schema: 1
version: 0.1.0
revision: 2
upstream:
  repository: upstream/LiteRT-LM
  commit: 86f7ed2f306a2860e7f730b7c49c3c12231e9e12
  derived:
    litert:
      file: WORKSPACE
      pattern: '^LITERT_REF = "(\w+)"'
      commit: 5cc94e6a88c3aff979b437e5ebb760387e1cc198

targets:
  linux-x86_64:
    page_size: 16384
    sources:
      - git: upstream/LiteRT-LM
        commit: "{commit}"
        files:
          prebuilt/linux_x86_64/*.so: "*"
          NOTICE: "*"
    build: [runtime, npu, proxy, preflight]
    require:
      files: [include/c/engine.h, libGemmaModelConstraintProvider.so]
      exports:
        libLiteRtLm.so: tools/used_functions.txt
        libStreamProxy.so: [stream_proxy_create]
    forbid: [libwebgpu_dawn.so]
    checks:
      - [python3, tools/check_provider.py]

builds:
  runtime:
    bazel:
      source: {git: upstream/LiteRT-LM, commit: "{commit}"}
      patches: [patches/environment.patch]
      overlay: overlay
      prepare: [sh, tools/patch_c_api.sh]
      label: //bridge:libLiteRtLm.dylib
      flags: [--define=runtime_tracing=on]
      files: {c/engine.h: include/c/engine.h}
    output: libLiteRtLm.so
  npu: # one build, so that the dispatch library and the vendor's files are of one commit
    bazel:
      source: {git: upstream/LiteRT, commit: "{litert}"}
      label: [//dispatch:libLiteRtDispatch_Qualcomm.so, "@qairt//:libraries"]
      files:
        bazel-bin/dispatch/dispatch_level.h: include/
        "@qairt/NOTICE.txt": licenses/QAIRT.txt
    output: [libLiteRtDispatch_Qualcomm.so, libQnn*.so]
  proxy:
    cc: {sources: [native/stream_proxy.cc], link: [libLiteRtLm.so]}
    output: libStreamProxy.so

package:
  symbols: true
  extra: [CHANGELOG.md] # as the archives for iOS, macOS and Windows would be
