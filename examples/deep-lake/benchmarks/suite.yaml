runner: a10
# The workflow checks the benchmarks' repository out in `suite`. The base is measured with the same copy.
shared: [suite]
setup: python3 -m venv .venv && .venv/bin/pip install . -r suite/requirements.txt
run: .venv/bin/pytest suite --benchmark-json "$BENCH_OUTPUT/report.json"
results: {format: pytest, file: $BENCH_OUTPUT/report.json}
compare: paired
threshold: 10%
timeout: 1h
# Confirming a regression may take as long again.
budget: 3h
