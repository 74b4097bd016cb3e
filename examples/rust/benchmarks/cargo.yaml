# yaml-language-server: $schema=https://raw.githubusercontent.com/org/bench-action/v1/schema/benchmark.json

# A pull request runs this benchmark if it changes this file or one of these.
watch:
  - "**/*.rs"
  - "**/Cargo.toml"

# `setup` is not timed. Each run is short, since many short ones see through noise better than a few long ones.
setup: cargo bench --workspace --bench '*' --no-run
run: >-
  cargo bench --workspace --bench '*' -- --noplot --sample-size 10 --nresamples 2000
  --warm-up-time 0.01 --measurement-time 0.03
results: auto

# The base and the head run at once on one core, so that a noisy runner slows both alike.
# Remove this for work on a GPU, or on several cores.
compare: duet
budget: 1m30s

# How much worse than the base branch counts as a regression.
threshold: 5%
