# vLLM against SGLang on one GPU, with one client for both. It has been checked, but has not run on a GPU.
name: engines
vars: {model: Qwen/Qwen2.5-7B-Instruct}
matrix:
  include:
    - engine: vllm
      image: vllm/vllm-openai:v0.11.0
      serve: VLLM_SERVER_DEV_MODE=1 vllm serve
      flush: reset_prefix_cache
    - engine: sglang
      image: lmsysorg/sglang:v0.5.3
      serve: python3 -m sglang.launch_server --model-path
      flush: flush_cache
identity: engine
lock: gpu
retries: 1
service:
  container: {image: "{{ image }}", devices: nvidia, shm: 16g}
  run: "{{ serve }} {{ model }} --port $BENCH_PORT"
  ready: {http: "http://127.0.0.1:$BENCH_PORT/health", timeout: 20m}
  reset: curl -fsS -X POST 127.0.0.1:$BENCH_PORT/{{ flush }}
  stop-timeout: 60s
container: {image: "vllm/vllm-openai:v0.11.0", devices: nvidia}
setup: pip install --user 'lm-eval[api]==0.4.9'
results: vllm
x-load: &load >
  vllm bench serve --model {{ model }} --port $BENCH_PORT --dataset-name random --ignore-eos
  --random-input-len 1024 --random-output-len 256 --max-concurrency {{ clients }} --num-prompts {{ clients * 8 }}
phases:
  - {name: warm, cases: {clients: [8]}, run: *load, results: none}
  - {name: speed, cases: {clients: [1, 4, 16, 64, 128]}, run: *load}
  - name: capacity
    search: {vary: clients, from: 8, to: 512, resolution: 8, within: {p99-ttft: {max: 2s}, median-tpot: {max: 50ms}}}
    run: *load
  - name: accuracy
    run: >
      python3 -m lm_eval --tasks gsm8k --model local-completions
      --model_args model={{ model }},base_url=http://127.0.0.1:$BENCH_PORT/v1/completions,num_concurrent=32
    results: lm-eval
metrics:
  tokens-per-client: {value: "{{ 1 / median_tpot }}", unit: tok/s}
views:
  - table: {metric: [speed/output-throughput, capacity/max-clients], rows: clients, columns: engine, relative-to: vllm}
  - curve: {x: speed/tokens-per-client, y: speed/output-throughput, along: clients, lines: engine}
