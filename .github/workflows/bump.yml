name: Bump
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
concurrency: bump
jobs:
  bump:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/setup
      - run: doit bump --markdown "$RUNNER_TEMP/bump.md"
      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git diff --quiet pins.yaml && exit 0
          title="Bump $(head -n 1 "$RUNNER_TEMP/bump.md" | cut -c 4-)"
          git switch -c bump-pins
          git -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit -m "$title" pins.yaml
          git push --force origin bump-pins
          if [ -z "$(gh pr list --head bump-pins --json number --jq '.[].number')" ]; then
            gh pr create --head bump-pins --title "$title" --body-file "$RUNNER_TEMP/bump.md"
          else
            gh pr edit bump-pins --title "$title" --body-file "$RUNNER_TEMP/bump.md"
          fi
