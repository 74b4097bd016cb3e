# How many clients llama.cpp's server can answer at once. Needs llama-server, curl and a GGUF model:
#   bench-action run examples/llama-cpp.yaml --set model=/models/smollm2-135m.gguf
# If that is interrupted, add --resume.
name: llama-cpp
vars: {model: model.gguf, threads: 2, tokens: 16, patience: 2s}
service:
  run: llama-server --model {{ model }} --port $BENCH_PORT --threads {{ threads }} --parallel 8 --ctx-size 2048 --offline
  ready: {http: "http://127.0.0.1:$BENCH_PORT/health"}
lock: cpu
retries: 1
x-ask: &ask >
  curl --no-progress-meter --fail --fail-early --parallel --parallel-immediate --output "$BENCH_CASE_OUTPUT/answer-#1.json"
  "http://127.0.0.1:$BENCH_PORT/completion?client=[1-{{ clients }}]"
  --json '{"prompt": "Explain how a compiler works.", "n_predict": {{ tokens }}, "ignore_eos": true, "cache_prompt": false}'
phases:
  - {name: warm, cases: {clients: [1]}, run: *ask, results: none}
  - {name: speed, cases: {clients: [1, 2, 4, 8]}, run: *ask}
  - name: capacity
    search: {vary: clients, from: 1, to: 32, within: {time: {max: "{{ patience }}"}}}
    run: *ask
metrics:
  throughput: {value: "{{ clients * tokens / time }}", unit: tok/s}
views:
  - table: {metric: [speed/throughput, speed/time, capacity/max-clients], rows: clients}
  - curve: {x: speed/time, y: speed/throughput, along: clients}
