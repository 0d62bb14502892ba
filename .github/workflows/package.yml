name: Package
on:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  target:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: android-arm64, runner: ubuntu-24.04 }
          - { target: android-x86_64, runner: ubuntu-24.04 }
          - { target: linux-arm64, runner: ubuntu-24.04-arm } # so that its libraries are really loaded
          - { target: linux-x86_64, runner: ubuntu-24.04 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup
        with:
          scope: ${{ matrix.target }}
      - run: doit "package:$TARGET"
        env:
          TARGET: ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: part-${{ matrix.target }}
          path: dist/
          compression-level: 0
          if-no-files-found: error
  merge:
    needs: target
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -e .
      - uses: actions/download-artifact@v5
        with:
          pattern: part-*
          path: parts
      - run: doit merge parts/*
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          compression-level: 0
