# Written by `litert-bundler init --ci`. It reads the targets from pins.yaml at each run.
name: Release
on:
  push:
    tags: ["@TAGS@"] # SETTING: the tags that start a release
  workflow_dispatch: # on a branch, it builds dist/ and publishes nothing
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
        run: python -m litert_bundler.ci jobs package >>"$GITHUB_OUTPUT"
  package:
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
      - run: litert-bundler "package:$TARGET" --strict
      - name: Generate text on each backend that the runner has, and with the pinned models
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }} # for gated models; it need not be set
        run: python -m litert_bundler.ci smoke "$TARGET"
      - uses: actions/upload-artifact@v6
        with:
          name: part-${{ matrix.target }}
          path: @PREFIX@dist/
          compression-level: 0
          if-no-files-found: error
  merge:
    needs: package
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
          persist-credentials: false
      - uses: ./.github/actions/litert-bundler
        with:
          target: none
      - uses: actions/download-artifact@v7
        with:
          pattern: part-*
          path: ${{ runner.temp }}/parts
      - name: Join the parts
        # A single part is unpacked with no folder of its own, so look for the manifests.
        run: |
          mapfile -t parts < <(find "$RUNNER_TEMP/parts" -name manifest.json -printf '%h\n')
          litert-bundler merge "${parts[@]}"
      - name: Refuse files that differ from the committed index
        if: github.ref_type == 'tag'
        # The merge has written the index again, for the files that would be published.
        run: |
          index=$(python -m litert_bundler.ci index)
          [ -n "$index" ] || exit 0
          git ls-files --error-unmatch -- "$index" && git diff --exit-code -- "$index" ||
            { echo "::error::These files are not those of the committed index. Nothing is published."; exit 1; }
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: @PREFIX@dist/
          compression-level: 0
          if-no-files-found: error
  publish: # The only job that can write. It runs nothing from the repository or from upstream.
    if: github.ref_type == 'tag'
    needs: merge
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - uses: actions/attest-build-provenance@v3
        # A private repository can attest only under GitHub Enterprise Cloud.
        continue-on-error: ${{ github.event.repository.private }}
        with:
          subject-path: dist/*
      - name: Attach dist/ to the release
        working-directory: .
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
          TAG: ${{ github.ref_name }}
        run: |
          if gh release view -- "$TAG" >/dev/null 2>&1; then
            gh release upload -- "$TAG" dist/*
          else
            gh release create --verify-tag --generate-notes -- "$TAG" dist/*
          fi
