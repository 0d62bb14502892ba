# The sampler patch on Google's real files. Run `litert-bundler` in this folder.
#
# This pair is a demonstration, not a release. The sampler is from 0.10.1 and the runtime from 0.11.0: they
# generate the right text with our tiny model (`litert-bundler smoke`), but the 0.12.0 runtime crashes with the
# same sampler. That is why `mixed-versions` is an error, which this example waives.
schema: 1
version: 0.11.0

targets:
  linux-x86_64:
    # This runtime needs them from the host: `apt install libvulkan1 libegl1 libgles2`.
    system_libraries: [libvulkan.so.1, libEGL.so.1, libGLESv2.so.2]
    sources:
      - wheel: litert-lm-api
        platform: manylinux_2_27_x86_64
        sha256: 1e58702a5e81636007fa19044fe0c6973277b1cbd4f713fe6d22df43b3baa7f8
        size: 44421883
        files:
          litert_lm/liblitert-lm.so: libLiteRtLm.so
      - wheel: litert-lm-api
        version: 0.10.1
        platform: manylinux_2_35_x86_64
        sha256: ab8451bd0280ef4181dc5609522edcd7f033303ca472ad93ae6e617db1b5b065
        size: 33056518
        files:
          litert_lm/libLiteRtTopKWebGpuSampler.so: libLiteRtTopKWebGpuSampler.so
    build: [preflight]
    waive:
      - {rule: mixed-versions, reason: "This pair generates the right text on SwiftShader."}
    patch:
      # What the sampler imports from the runtime is kept too.
      libLiteRtLm.so:
        keep_exports: [litert_lm_*]
      # It needs libLiteRt.so, which 0.11.0 has linked into the runtime.
      libLiteRtTopKWebGpuSampler.so:
        replace_needed: {libLiteRt.so: libLiteRtLm.so}
