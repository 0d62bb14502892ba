name: Set up litert-bundler
description: Installs the pipeline and llvm-strip, and restores the download cache.
inputs:
  scope:
    description: Which downloads this job needs. Jobs with the same scope share a cache.
    default: all
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        cache: pip
    - uses: actions/cache@v4
      with:
        path: cache/downloads
        key: downloads-${{ inputs.scope }}-${{ hashFiles('pins.yaml') }}
    - run: |
        sudo apt-get update -qq
        sudo apt-get install -qq binutils llvm
        pip install -e .
      shell: bash
