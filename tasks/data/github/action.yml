# Written by `litert-bundler init --ci`. It reads the targets from pins.yaml at each run.
name: Set up litert-bundler
description: Installs litert-bundler and the tools that pins.yaml needs, and restores the downloads.
inputs:
  target:
    description: The target that this job builds, `all`, or `none` for a job that builds nothing.
    default: all
runs:
  using: composite
  steps:
    - name: Name the runners of the jobs that build
      shell: bash
      env: # SETTING: the labels of the runners
        X86_64_RUNNER: ubuntu-24.04
        ARM64_RUNNER: ubuntu-24.04-arm
      run: |
        echo "X86_64_RUNNER=$X86_64_RUNNER" >>"$GITHUB_ENV"
        echo "ARM64_RUNNER=$ARM64_RUNNER" >>"$GITHUB_ENV"
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        cache: pip
        cache-dependency-path: .github/actions/litert-bundler/requirements.txt
    - name: Install litert-bundler
      shell: bash
      working-directory: ${{ github.workspace }}
      run: python -m pip install -r .github/actions/litert-bundler/requirements.txt
    - if: inputs.target != 'none'
      uses: actions/cache@v5
      with:
        path: @PREFIX@cache/downloads
        key: downloads-${{ inputs.target }}-${{ hashFiles('@PREFIX@pins.yaml') }}
    - name: Install binutils, llvm-strip, qemu and the graphics loaders
      if: inputs.target != 'none'
      shell: bash
      run: |
        packages=(binutils llvm libvulkan1 libegl1 libgles2)
        if [ "$RUNNER_ARCH" = X64 ]; then
          packages+=(qemu-user libc6-arm64-cross libstdc++6-arm64-cross)
          # The x86-64 runner has Chrome, and Chrome has SwiftShader.
          echo VK_DRIVER_FILES=/opt/google/chrome/vk_swiftshader_icd.json >>"$GITHUB_ENV"
        fi
        sudo apt-get update -qq
        sudo apt-get install -qq --no-install-recommends "${packages[@]}"
    - name: Find what else the pins need
      id: needs
      if: inputs.target != 'none'
      shell: bash
      working-directory: "@PROJECT@"
      env:
        TARGET: ${{ inputs.target }}
      run: python -m litert_bundler.ci needs "$TARGET" >>"$GITHUB_OUTPUT"
    - name: Fetch the Android sysroots on which Android bundles run
      if: steps.needs.outputs.bionic
      shell: bash
      working-directory: "@PROJECT@"
      run: litert-bundler fetch-bionic
    - name: Install the pinned NDK
      if: steps.needs.outputs.ndk
      shell: bash
      env:
        NDK: ${{ steps.needs.outputs.ndk }}
      run: |
        sdkmanager=$ANDROID_HOME/cmdline-tools/latest/bin/sdkmanager
        package=$("$sdkmanager" --list | grep -oE "ndk;$NDK(\.[0-9]+)*\b" | sort -V | tail -n 1) ||
          { echo "::error::sdkmanager lists no NDK $NDK. Check ndk in pins.yaml."; exit 1; }
        "$sdkmanager" --install "$package" < <(yes)
    - name: Make room for Bazel
      if: steps.needs.outputs.bazel && runner.environment == 'github-hosted'
      shell: bash
      run: sudo rm -rf /usr/share/dotnet /usr/share/swift /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
    - id: bazel-cache
      if: steps.needs.outputs.bazel
      uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/bazel-cache
        key: bazel-${{ inputs.target }}-${{ hashFiles('@PREFIX@pins.yaml') }}
        restore-keys: bazel-${{ inputs.target }}-
    - name: Give Bazel its disk cache
      if: steps.needs.outputs.bazel
      shell: bash
      env:
        SAME_PINS: ${{ steps.bazel-cache.outputs.cache-hit }}
      run: |
        cache=$RUNNER_TEMP/bazel-cache
        echo "LITERT_BUNDLER_BAZEL_DISK_CACHE=$cache" >>"$GITHUB_ENV"
        # The cache of other pins is saved again, and would grow for ever. Bazel touches what it uses.
        if [ "$SAME_PINS" != true ] && [ -d "$cache" ]; then
          find "$cache" -type f -mtime +30 -delete
        fi
