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
      uses: actions/cache@v4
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
    - name: Fetch the roots on which Android bundles run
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
