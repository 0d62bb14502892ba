name: Test
on: pull_request
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - name: Keep zig's libc++, which takes minutes to compile
        uses: actions/cache@v5
        with:
          path: cache/zig-for-tests
          key: zig-${{ hashFiles('pyproject.toml') }}
      - name: Allow the private mounts of the full-disk tests
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: PATH=$HOME/micromamba-bin:$PATH .ci/run
      - name: Test on real Bionic, which no package has
        run: |
          export PATH=$PWD/.ci/tools/venv/bin:$PATH
          litert-bundler fetch-bionic
          pytest -m "slow or not slow" tests/integration/test_real_bionic.py
