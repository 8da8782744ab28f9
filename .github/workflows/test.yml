# This workflow has not run yet. Tests that need Chromium or the shared data skip here; `.ci/run` has them all.
name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      OMP_NUM_THREADS: "1"
      LACIM_DEVICE: cpu # The Macs list a GPU that has no memory.
      UV_SYSTEM_PYTHON: "1"
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install uv
      - run: uv pip install --torch-backend=cpu -e ".[dev]"
      - run: lacim doctor
      - run: env -u CI python -m pytest -n auto --dist loadfile tests/core tests/pages
