# Each benchmark counts right and wrong verdicts, beside other ways to compare.
extends: ../_speed.yaml
tags: [verdicts]
run: python3 benchmarks/verdicts/trials.py {{ work }} "${BENCH_BINARY:-${CARGO_TARGET_DIR:-target}/release/bench-action}"
timeout: 3h
watch: [src/judge/**, src/run/**, benchmarks/verdicts/trials.py]
