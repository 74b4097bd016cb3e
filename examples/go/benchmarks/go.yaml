# yaml-language-server: $schema=https://raw.githubusercontent.com/org/bench-action/v1/schema/benchmark.json

# A pull request runs this benchmark if it changes this file or one of these.
watch:
  - "**/*.go"
  - go.mod

# Where the benchmarks are, with spaces between.
env:
  BENCHMARKS: "."

# `setup` is not timed. Each run is short, since many short ones see through noise better than a few long ones.
setup: for folder in $BENCHMARKS; do (cd "$folder" && go test -c -vet=off -o bench.test); done
run: |
  for folder in $BENCHMARKS; do
    (cd "$folder" && ./bench.test -test.run '^$' -test.bench . -test.benchmem -test.benchtime 10ms)
  done
teardown: for folder in $BENCHMARKS; do rm -f "$folder/bench.test"; done
results: {format: go}

# Allocations have next to no noise, so one more fails the check.
metrics:
  "*:allocations": {threshold: 1%}

# After a regression, this profiles the benchmark that had it, and the report names the functions that got slower.
profile:
  run: |
    for folder in $BENCHMARKS; do
      profile=$(mktemp "$BENCH_OUTPUT/cpu.XXXXXX")
      (cd "$folder" && ./bench.test -test.run '^$' -test.bench "^${BENCH_METRIC%%[ /:]*}$" -test.benchtime 5s -test.cpuprofile "$profile")
    done
  file: $BENCH_OUTPUT/cpu.*

# The base and the head run at once on one core, so that a noisy runner slows both alike.
# Remove this for work on a GPU, or on several cores.
compare: duet
budget: 1m30s

# How much worse than the base branch counts as a regression.
threshold: 5%
