# yaml-language-server: $schema=https://raw.githubusercontent.com/org/bench-action/v1/schema/benchmark.json

# A pull request runs this benchmark if it changes this file or one of these.
watch:
  - "**/*.py"
  - pyproject.toml

# Where the benchmarks are, with spaces between.
env:
  BENCHMARKS: test_slug.py

# `setup` is not timed. Each run is short, since many short ones see through noise better than a few long ones.
setup: |
  python3 -m venv .bench-venv
  echo '*' > .bench-venv/.gitignore
  .bench-venv/bin/pip install --quiet -e . pytest-benchmark
run: >-
  .bench-venv/bin/python -m pytest $BENCHMARKS --quiet --benchmark-quiet --benchmark-only
  --benchmark-max-time 0.02 --benchmark-min-rounds 3 --benchmark-json .bench-venv/results.json
results: {format: pytest, file: .bench-venv/results.json}

# A few interrupted rounds move a test's mean, and not its median.
metrics:
  "*": {gate: false}
  "*:median": {gate: true}

# The base and the head run at once on one core, so that a noisy runner slows both alike.
# Remove this for work on a GPU, or on several cores.
compare: duet
budget: 1m30s

# How much worse than the base branch counts as a regression.
threshold: 5%
