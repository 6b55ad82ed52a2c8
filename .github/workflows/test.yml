name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # The README's commands that need no make, in each system's own shell.
  # Tests with the marker `posix` or `linux` are deselected where they cannot run.
  systems:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.12", "3.13"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      - run: uv venv
      - run: uv pip install -e ".[all,dataflow]" --group dev
      - run: uv run --no-project boxwright build sample_data/build.yaml
      - run: uv run --no-project pytest -n auto --durations=25

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lint
      - uses: docker://rhysd/actionlint:1.7.12

  # The runner's image has Maven and Chromium.
  integration:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: mamba-org/setup-micromamba@v2 # The tests install SeaweedFS with it.
      - run: sudo apt-get update && sudo apt-get install --yes bubblewrap
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 # Ubuntu would deny bubblewrap its namespace.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/boxwright-dev
          key: flink-${{ hashFiles('tests/pipelines/runners/flink/*') }}
      - run: make pytest
        env:
          PYTEST_ADDOPTS: -m "browser or flink or install or interruptions or seaweed" --durations=25

  trainers:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: | # OneFlow stops at 3.10. The last one is the default.
            3.10
            3.11
      - run: make test-trainers
