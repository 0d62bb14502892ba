# Written by `litert-bundler init --ci`. It reads the targets from pins.yaml at each run.
name: Verify
on:
  pull_request:
    paths: &paths # SETTING: the files whose changes are verified
      - '@PATHS@'
      - .github/actions/litert-bundler/**
      - .github/workflows/*verify.yml
  push: # Pull requests and tags share only the caches that the default branch saves.
    branches: [main, master]
    paths: *paths
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash
    working-directory: "@PROJECT@"
jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
          persist-credentials: false
      - uses: ./.github/actions/litert-bundler
        with:
          target: none
      - id: plan
        run: python -m litert_bundler.ci jobs verify >>"$GITHUB_OUTPUT"
  verify:
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
          persist-credentials: false
      - uses: ./.github/actions/litert-bundler
        with:
          target: ${{ matrix.target }}
      - run: litert-bundler "verify:$TARGET" --strict
      - name: Generate text on each backend that the runner has, and with the pinned models
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }} # for gated models; it need not be set
        run: python -m litert_bundler.ci smoke "$TARGET"
