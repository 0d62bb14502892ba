# Written by `litert-bundler init --ci`. It reads the targets from pins.yaml at each run.
name: Bump
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
concurrency: bump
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
      runner: ${{ steps.plan.outputs.runner }}
      index: ${{ steps.plan.outputs.index }}
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
          persist-credentials: false
      - uses: ./.github/actions/litert-bundler
        with:
          target: none
      - id: plan
        run: |
          index=$(python -m litert_bundler.ci index)
          printf '%s\n' "runner=$X86_64_RUNNER" "index=$index" >>"$GITHUB_OUTPUT"
  bump:
    needs: plan
    runs-on: ${{ needs.plan.outputs.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
          persist-credentials: false
      - uses: ./.github/actions/litert-bundler
      - name: Fetch the pinned models # apart from the bump, so that no build gets the token
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }} # for gated models; it need not be set
        run: python -m litert_bundler.ci models
      - env:
          INDEX: ${{ needs.plan.outputs.index }}
        run: |
          mkdir "$RUNNER_TEMP/bump"
          litert-bundler bump --strict --markdown "$RUNNER_TEMP/bump/bump.md"
          cp pins.yaml "$RUNNER_TEMP/bump/"
          [ ! -d interface ] || cp -r interface "$RUNNER_TEMP/bump/"
          [ ! -f "$INDEX" ] || cp "$INDEX" "$RUNNER_TEMP/bump/index.json"
      - uses: actions/upload-artifact@v6
        with:
          name: bump
          path: ${{ runner.temp }}/bump
  propose: # Apart from the bump, so that upstream's new code never runs with a token that can write.
    needs: [plan, bump]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: bump
          path: ${{ runner.temp }}/bump
      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          INDEX: ${{ needs.plan.outputs.index }}
        run: |
          cp "$RUNNER_TEMP/bump/pins.yaml" pins.yaml
          git diff --quiet pins.yaml && exit 0
          git add pins.yaml
          if [ -d "$RUNNER_TEMP/bump/interface" ]; then
            git rm -rq --ignore-unmatch interface
            cp -r "$RUNNER_TEMP/bump/interface" .
            git add interface
          fi
          if [ -n "$INDEX" ]; then
            install -D -m 644 "$RUNNER_TEMP/bump/index.json" "$INDEX"
            git add "$INDEX"
          fi
          body=$RUNNER_TEMP/bump/bump.md
          title="Bump $(head -n 1 "$body" | cut -c 4-)"
          git switch -c bump-pins
          git -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit -m "$title"
          git push --force origin bump-pins
          if [ -z "$(gh pr list --head bump-pins --json number --jq '.[].number')" ]; then
            gh pr create --head bump-pins --title "$title" --body-file "$body"
          else
            gh pr edit bump-pins --title "$title" --body-file "$body"
          fi
