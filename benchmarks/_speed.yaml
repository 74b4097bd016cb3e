# Each benchmark times bench-action beside its baseline, and holds the ratio to a target.
# BENCH_BINARY names a release build to use in place of a new one.
setup: test -n "$BENCH_BINARY" || cargo build --release --locked --no-default-features
run: python3 benchmarks/speed.py "$BENCH_ID" "${BENCH_BINARY:-${CARGO_TARGET_DIR:-target}/release/bench-action}"
results: json
compare: none
tags: [speed]
watch: [src/**, Cargo.lock, benchmarks/speed.py]
