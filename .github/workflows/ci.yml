name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ci-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  check:
    name: Tests and linters
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            ~/.cache/bench-action/target
          key: ci-${{ hashFiles('Cargo.lock') }}
          restore-keys: ci-

      - name: Install Rust and micromamba
        run: |
          scripts/install-rust --component clippy,rustfmt
          "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/mamba" --override-channels --channel conda-forge micromamba
          sudo install "$RUNNER_TEMP/mamba/bin/micromamba" /usr/local/bin

      # Slurm and the network namespaces need root.
      - run: sudo env "PATH=$PATH" "HOME=$HOME" bash .ci/run

      - name: Let the cache read what root built
        run: sudo chown --recursive "$USER" ~/.cargo ~/.cache/bench-action
