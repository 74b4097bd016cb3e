benchmarks:
  - files: examples/benchmarks/**/*.{yaml,yml}
    as: .github/bench/magpie.yaml

# A change to the code selects every benchmark.
watch: [Magpie/**]

runners:
  mi355x: {labels: [self-hosted, linux, mi355x], aliases: [gfx950]}
  mi300x: {skip: no runner yet, aliases: [gfx942]}

gate:
  enabled: $BENCH_PULL_REQUESTS
