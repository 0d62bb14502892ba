# The JSON Schema of pins.yaml, written as YAML. pins/schema.py adds the names of targets, rules and CPU features.
# docs/keys.md is generated from it: a definition with `properties` is a section, and a `title` names a type.
$schema: http://json-schema.org/draft-07/schema#
title: Top level
type: object
additionalProperties: false
required: [version, targets]
properties:
  schema:
    $ref: "#/definitions/number"
    description: The version of this file format. Only 1 exists.
    default: 1
    examples: [1]
  version:
    $ref: "#/definitions/text"
    description: The LiteRT-LM release to bundle. It is part of each archive's name.
    examples: [0.20.1]
  revision:
    $ref: "#/definitions/text"
    description: A number or a short word for a second release of the same version, as in `0.20.1-2`. A bump to another version removes it.
    examples: [2]
  track:
    $ref: "#/definitions/text"
    description: The releases that `bump` may choose by itself, as a PEP 440 specifier. A bare version means `==`.
    examples: [0.20.*]
  targets:
    $ref: "#/definitions/targets"
    description: What goes into the bundle of `android-arm64`, `android-x86_64`, `linux-arm64` or `linux-x86_64`.
    examples: [{android-arm64: {build: [preflight]}}]
  upstream:
    $ref: "#/definitions/upstream"
    description: Upstream's git repository, for sources and builds that use `{commit}`.
    examples: [{repository: "https://github.com/google-ai-edge/LiteRT-LM"}]
  builds:
    $ref: "#/definitions/builds"
    description: Libraries to compile. A target chooses among them with `build`.
    examples: [{shim: {cc: {sources: [shim.c]}, output: libShim.so}}]
  ndk:
    $ref: "#/definitions/text"
    description: The version of the Android NDK that builds must use, in full or as a major version.
    examples: [28]
  models:
    $ref: "#/definitions/models"
    description: Models that `smoke` and `bump` run. They are never packaged.
    examples: [[{path: gemma.litertlm, prompt: Hello}]]
  package:
    $ref: "#/definitions/package"
    description: The names and kinds of the files in `dist/`.
    examples: [{aar: true}]

definitions:
  # The parser reads every value as text, so `glibc: 2.27` needs no quotes.
  text: {title: text, type: [string, number, boolean, "null"]}
  number: {title: number, type: [integer, string, "null"], pattern: "^[0-9][0-9_]*$"}
  flag: {title: true or false, enum: [true, false, "yes", "no", "on", "off", "true", "false", null]}
  # One item can stand for a list of one.
  texts:
    title: list of text
    anyOf: [{type: array, items: {$ref: "#/definitions/text"}}, {$ref: "#/definitions/text"}]
  cpu_features:
    title: list of names
    anyOf: [{type: [array, "null"], items: {$ref: "#/definitions/cpu_feature"}}, {$ref: "#/definitions/cpu_feature"}]
  backends:
    title: list of `cpu` and `gpu`
    anyOf: [{type: [array, "null"], items: {enum: [cpu, gpu]}}, {enum: [cpu, gpu]}]
  commands: {title: list of commands, type: [array, "null"], items: {type: array}}
  sources:
    title: list of sources
    anyOf: [{type: array, items: {$ref: "#/definitions/source"}}, {$ref: "#/definitions/source"}]
  waivers:
    title: list of waivers
    anyOf: [{type: array, items: {$ref: "#/definitions/waiver"}}, {$ref: "#/definitions/waiver"}]
  models:
    title: list of models
    anyOf: [{type: array, items: {$ref: "#/definitions/model"}}, {$ref: "#/definitions/model"}]
  text_by_name: {title: mapping, type: [object, "null"], additionalProperties: {$ref: "#/definitions/text"}}
  texts_by_name: {title: mapping of lists, type: [object, "null"], additionalProperties: {$ref: "#/definitions/texts"}}
  texts_by_target:
    title: mapping of lists
    type: [object, "null"]
    propertyNames: {$ref: "#/definitions/target_name"}
    additionalProperties: {$ref: "#/definitions/texts"}
  targets:
    title: mapping of targets
    type: object
    propertyNames: {$ref: "#/definitions/target_name"}
    additionalProperties: {$ref: "#/definitions/target"}
  builds: {title: mapping of builds, type: [object, "null"], additionalProperties: {$ref: "#/definitions/build"}}
  patches: {title: mapping of patches, type: [object, "null"], additionalProperties: {$ref: "#/definitions/patch"}}
  derived_values:
    title: mapping of derived values
    type: [object, "null"]
    additionalProperties: {$ref: "#/definitions/derived"}
  overlay:
    title: folder or mapping
    type: [string, object, "null"]
    additionalProperties: {anyOf: [{type: string}, {$ref: "#/definitions/download"}]}

  target:
    title: A target
    description: The keys under each name in `targets`.
    <<: &section {type: [object, "null"], additionalProperties: false}
    properties:
      sources:
        $ref: "#/definitions/sources"
        description: The files to fetch. The bundle must end up with the runtime, named `libLiteRtLm.so` or `liblitert-lm.so`.
        examples: [[{path: vendor/libLiteRtLm.so}]]
      build:
        $ref: "#/definitions/texts"
        description: The builds to run, in order. Each is a name under `builds`, or the built-in `preflight`.
        examples: [[shim, preflight]]
      min_api:
        $ref: "#/definitions/number"
        description: The oldest Android API level that the bundle must load on. Only for Android targets.
        default: 24
        examples: [28]
      glibc:
        $ref: "#/definitions/text"
        description: The oldest glibc that the bundle must load on. Only for Linux targets.
        default: "2.27"
        examples: ["2.31"]
      page_size:
        $ref: "#/definitions/number"
        description: The largest page size that the bundle must load on. The default is 16384 for Android, 65536 for linux-arm64, and 4096 for linux-x86_64.
        examples: [16384]
      cpu_features:
        $ref: "#/definitions/cpu_features"
        description: The CPU features that all your devices have. A bundle that needs another feature fails. Without this key, any feature is allowed.
        examples: [[avx, aes]]
      system_libraries:
        $ref: "#/definitions/texts"
        description: Libraries that all your devices have, beyond those of the platform.
        examples: [[libvulkan.so.1]]
      patch:
        $ref: "#/definitions/patches"
        description: Your own edits, by library.
        examples: [{libShim.so: {add_needed: [liblog.so]}}]
      smoke:
        $ref: "#/definitions/backends"
        description: The backends that must generate text. Without this key, the CPU is tried if this machine can run the target.
        examples: [[cpu, gpu]]
      require:
        $ref: "#/definitions/require"
        description: Files and exports that the bundle must have.
        examples: [{files: [libShim.so]}]
      forbid:
        $ref: "#/definitions/texts"
        description: Names or globs of files that the bundle must not have.
        examples: [[libQnn*]]
      checks:
        $ref: "#/definitions/commands"
        description: Your own programs, each of which must exit with 0 on the bundle.
        examples: [[[python3, check.py]]]
      waive:
        $ref: "#/definitions/waivers"
        description: Findings that you accept.
        examples: [[{rule: soname, reason: Opened by path.}]]

  source:
    title: A source
    description: An item of a target's `sources`. It has exactly one of `wheel`, `url`, `path` and `git`.
    <<: *section
    properties:
      wheel:
        $ref: "#/definitions/text"
        description: A Python package that pip downloads. It also needs `platform` and `files`.
        examples: [litert-lm-api]
      platform:
        $ref: "#/definitions/text"
        description: The wheel's platform tag.
        examples: [android_23_arm64_v8a]
      python:
        $ref: "#/definitions/text"
        description: The Python version that pip asks for.
        default: "3.11"
        examples: ["3.12"]
      url: &url
        $ref: "#/definitions/texts"
        description: An http or https address, or a list of mirrors to try in order.
        examples: ["https://example.org/runtime.zip"]
      path: &path
        $ref: "#/definitions/text"
        description: A local file.
        examples: [vendor/runtime.zip]
      git: &git
        $ref: "#/definitions/text"
        description: A git repository. Its Git LFS files are fetched too, without git-lfs.
        examples: ["https://github.com/google-ai-edge/LiteRT-LM"]
      commit: &commit
        $ref: "#/definitions/text"
        description: The commit to take from `git`, as all 40 digits or a placeholder.
        examples: ["{commit}"]
      sha256: &sha256
        $ref: "#/definitions/text"
        description: The file's digest. A build refuses to download without it. `bump` fills it in.
        examples: [32aea3a8712bd9a8a00895d27f7ffd5c6a0689d5a4e55bb97badc71f0a001357]
      size: &size
        $ref: "#/definitions/number"
        description: The file's size in bytes. It lifts the limit on the size of a download.
        examples: [7852079]
      version: &version
        $ref: "#/definitions/text"
        description: The upstream version of this source, if it differs from the top-level `version`.
        examples: [0.18.1]
      files:
        $ref: "#/definitions/text_by_name"
        description: The files to take from an archive or a commit, each with its name in the bundle.
        examples: [{lib/liblitert-lm.so: libLiteRtLm.so}]
      name:
        $ref: "#/definitions/text"
        description: The name in the bundle of a download that is not unpacked. By default it keeps its own name.
        examples: [libExtra.so]

  patch:
    title: A patch
    description: The keys under a library's name in `patch`.
    <<: *section
    properties:
      add_needed:
        $ref: "#/definitions/texts"
        description: DT_NEEDED entries to add.
        examples: [[liblog.so]]
      remove_needed:
        $ref: "#/definitions/texts"
        description: DT_NEEDED entries to remove.
        examples: [[libunused.so]]
      replace_needed:
        $ref: "#/definitions/text_by_name"
        description: DT_NEEDED entries to replace, each with its new name.
        examples: [{libLiteRt.so: libLiteRtLm.so}]
      keep_exports:
        $ref: "#/definitions/texts"
        description: Names or globs of the exports to keep, with C++ names mangled. Without this key, every export is kept.
        examples: [[litert_lm_*]]

  require:
    title: Requirements
    description: The keys under a target's `require`.
    <<: *section
    properties:
      files:
        $ref: "#/definitions/texts"
        description: Names or globs of files that the bundle must have.
        examples: [[include/c/engine.h]]
      exports:
        $ref: "#/definitions/texts_by_name"
        description: For each library, a list of the names or globs that it must export, or the path of a file with one name on each line.
        examples: [{libShim.so: [shim_create]}]

  waiver:
    title: A waiver
    description: An item of a target's `waive`.
    <<: *section
    required: [rule, reason]
    properties:
      rule:
        $ref: "#/definitions/rule"
        description: The rule whose findings you accept.
        examples: [mixed-versions]
      reason:
        $ref: "#/definitions/text"
        description: Why you accept them. It is shown in the report and the manifest.
        examples: [Tried on a Pixel 8.]
      file:
        $ref: "#/definitions/text"
        description: The file that the waiver covers. Without this key, it covers every file.
        examples: [libExtra.so]
      symbol:
        $ref: "#/definitions/text"
        description: A glob that limits the waiver to those symbols.
        examples: [LiteRt*]

  upstream:
    title: Upstream
    description: The keys under `upstream`.
    <<: *section
    required: [repository]
    properties:
      repository:
        $ref: "#/definitions/text"
        description: The git repository whose tags `bump` follows.
        examples: ["https://github.com/google-ai-edge/LiteRT-LM"]
      commit:
        $ref: "#/definitions/text"
        description: The value of `{commit}`. `bump` sets it to the commit of the release's tag.
        examples: [&a_commit 0123456789abcdef0123456789abcdef01234567]
      derived:
        $ref: "#/definitions/derived_values"
        description: More placeholders, whose values `bump` reads from upstream's files.
        examples: [{capi: {file: version.bzl, pattern: 'VERSION = "(.+)"'}}]

  derived:
    title: A derived value
    description: The keys under each name in `upstream.derived`.
    <<: *section
    required: [file, pattern]
    properties:
      file:
        $ref: "#/definitions/text"
        description: The file of upstream's repository to read.
        examples: [WORKSPACE]
      pattern:
        $ref: "#/definitions/text"
        description: A regular expression with one group, which captures the value. The last match counts.
        examples: ['^LITERT_REF = "(\w+)"']
      commit:
        $ref: "#/definitions/text"
        description: Written by `bump`, if the value is a commit.
        examples: [*a_commit]
      value:
        $ref: "#/definitions/text"
        description: Written by `bump`, if the value is anything else.
        examples: [1.1.0]

  build:
    title: A build
    description: The keys under each name in `builds`. A build has exactly one of `cc`, `command` and `bazel`.
    <<: *section
    required: [output]
    properties:
      output:
        $ref: "#/definitions/texts"
        description: The file that the build produces. For `command` and `bazel`, it can be a list with globs.
        examples: [libShim.so]
      cc:
        $ref: "#/definitions/cc"
        description: Compiles C or C++ files into a library.
        examples: [{sources: [shim.c]}]
      command:
        $ref: "#/definitions/command"
        description: Runs your own program.
        examples: [{run: [./build.sh]}]
      bazel:
        $ref: "#/definitions/bazel"
        description: Runs Bazel on a pinned source tree.
        examples: [{source: {path: source.tar.gz}, label: //c:litert-lm}]

  cc:
    title: A cc build
    description: The keys under a build's `cc`.
    <<: *section
    required: [sources]
    properties:
      sources:
        $ref: "#/definitions/texts"
        description: The C and C++ files.
        examples: [[native/bridge.c]]
      include:
        $ref: "#/definitions/texts"
        description: Folders of headers. The bundle's own headers are found without this key.
        examples: [[native/include]]
      flags:
        $ref: "#/definitions/texts"
        description: Flags for compiling and linking.
        examples: [[-Wall, -lm]]
      target_flags:
        $ref: "#/definitions/texts_by_target"
        description: More flags, by target.
        examples: [{android-arm64: [-llog]}]
      link:
        $ref: "#/definitions/texts"
        description: Libraries to link, from the target's sources or its earlier builds.
        examples: [[libLiteRtLm.so]]
      toolchain:
        title: "`embedded` or `ndk`"
        enum: [embedded, ndk, null]
        description: The compiler for Android targets.
        default: embedded
        examples: [ndk]

  command:
    title: A command build
    description: The keys under a build's `command`.
    <<: *section
    required: [run]
    properties:
      run:
        $ref: "#/definitions/texts"
        description: A program and its arguments. It runs in the folder of pins.yaml, with no shell.
        examples: [[./build.sh, "{version}"]]
      inputs:
        $ref: "#/definitions/texts"
        description: The other files and folders that the program reads. Without this key, the build runs every time.
        examples: [[shim/]]

  bazel:
    title: A Bazel build
    description: The keys under a build's `bazel`.
    <<: *section
    required: [source, label]
    properties:
      source:
        $ref: "#/definitions/tree"
        description: The source tree. It takes the keys of a source, and is either an archive (`url` or `path`) or a commit (`git`).
        examples: [{git: "https://example.org/runtime.git", commit: "{commit}"}]
      label:
        $ref: "#/definitions/texts"
        description: The Bazel targets. `output` names the files to take from them. If they produce only one library, it is renamed to `output`.
        examples: [//c:litert-lm]
      flags:
        $ref: "#/definitions/texts"
        description: Flags for `bazel build`.
        examples: [[--define=keep_litertlm_symbols=true]]
      target_flags:
        $ref: "#/definitions/texts_by_target"
        description: More flags, by target. For a cross build, they must choose the platform.
        examples: [{android-arm64: [--config=android_arm64]}]
      patches:
        $ref: "#/definitions/texts"
        description: Patch files, which are applied in order with `git apply`.
        examples: [[patches/fix.patch]]
      overlay:
        $ref: "#/definitions/overlay"
        description: A folder to copy over the source tree. Or a mapping from paths in the tree to your files, your folders or `{url, sha256}` downloads.
        examples: [{bridge: native/bridge}]
      prepare:
        $ref: "#/definitions/texts"
        description: A program and its arguments, run at the top of the tree after the patches and the overlay. Its errors and warnings are shown.
        examples: [[bash, tools/patch_c_api.sh]]
      files:
        $ref: "#/definitions/text_by_name"
        description: More files for the bundle, from the source tree, from `bazel-bin/` or from `@REPOSITORY/`.
        examples: [{c/engine.h: include/c/}]

  # These two have no title, so they get no section in docs/keys.md.
  download:
    <<: *section
    properties: {url: *url, path: *path, sha256: *sha256, size: *size, version: *version}
  tree:
    <<: *section
    properties: {url: *url, path: *path, git: *git, commit: *commit, sha256: *sha256, size: *size, version: *version}

  model:
    title: A model
    description: An item of `models`. It has `url` or `path`, with `sha256` and `size`, as a source does.
    <<: *section
    required: [prompt]
    properties:
      url: *url
      path: *path
      sha256: *sha256
      size: *size
      prompt:
        $ref: "#/definitions/text"
        description: The message to send to the model.
        examples: ["What is the capital of France?"]
      expect:
        $ref: "#/definitions/text"
        description: A regular expression that the answer must match.
        examples: [Paris]

  package:
    title: Packaging
    description: The keys under `package`.
    <<: *section
    properties:
      archive:
        $ref: "#/definitions/text"
        description: The name of each target's archive.
        default: litert-lm-{release}-{target}.tar.gz
        examples: ["litertlm-{platform}_{arch}.tar.gz"]
      folder:
        $ref: "#/definitions/text"
        description: A folder inside the archive that holds all its files.
        examples: ["{platform}/{short_arch}"]
      checksums:
        $ref: "#/definitions/text"
        description: The name of the checksum file.
        default: SHA256SUMS
        examples: [checksums.txt]
      aar:
        $ref: "#/definitions/flag"
        description: Adds an AAR with the libraries of every Android target.
        default: false
        examples: [true]
      sbom:
        $ref: "#/definitions/flag"
        description: Adds a CycloneDX 1.6 list of each file, its edits, its download and the components in the runtime.
        default: false
        examples: [true]
      symbols:
        $ref: "#/definitions/flag"
        description: Strips what you build, and adds an archive of its debug symbols.
        default: false
        examples: [true]
      extra:
        $ref: "#/definitions/texts"
        description: Files of your own to copy into `dist/`, unchecked.
        examples: [[build/litertlm-ios.tar.gz]]
      url:
        $ref: "#/definitions/text"
        description: The address of the folder where `dist/` will be published.
        examples: ["https://example.org/releases/v{release}/"]
      index:
        $ref: "#/definitions/text"
        description: A JSON file to write, with the address and digest of each artifact. It needs `url`.
        examples: [native/litert_lm.json]
