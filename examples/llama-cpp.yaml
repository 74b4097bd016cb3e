# How fast llama.cpp's server reads a prompt and writes an answer. Needs llama-server, curl and a GGUF model:
#   bench-action run examples/llama-cpp.yaml --set model=/models/smollm2-135m.gguf
name: llama-cpp
vars: {model: model.gguf, port: 18081, threads: 2}
cases:
  tokens: [16, 64]
service:
  run: llama-server --model {{ model }} --host 127.0.0.1 --port {{ port }} --threads {{ threads }} --ctx-size 2048 --offline
  ready: {http: "http://127.0.0.1:{{ port }}/health"}
warmup: 1
repeat: 3
run: >
  curl --silent --show-error --fail http://127.0.0.1:{{ port }}/completion --json
  '{"prompt": "Explain how a compiler works.", "n_predict": {{ tokens }}, "ignore_eos": true, "cache_prompt": false}'
results:
  pick:
    output-throughput: {pointer: /timings/predicted_per_second, unit: tok/s}
    prompt-time: {pointer: /timings/prompt_ms, unit: ms}
