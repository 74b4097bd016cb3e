# Makes a benchmark of each of Magpie's own files, which it sees as `config`.
runner: "{{ config.benchmark.runner_type | default(config.benchmark.gpu_arch | default('mi355x', true), true) }}"
timeout: "{{ config.benchmark.timeout_seconds | default(3600, true) }}s"
run: python3 -m Magpie benchmark --benchmark-config {{ path | quote }} --output-dir "$BENCH_OUTPUT"
results:
  format: magpie
  file: $BENCH_OUTPUT/benchmark_*/benchmark_report.json
compare: history
info:
  framework: "{{ config.benchmark.framework }}"
  model: "{{ config.benchmark.model }}"
