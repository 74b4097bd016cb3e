extends: _stack.yaml
matrix:
  include:
    - {model: mixtral-8x7b, tokens: 1024}
    - {model: mixtral-8x22b, tokens: 1024}
    - {model: mixtral-8x22b, tokens: 8192}
container: {image: "{{ image }}", devices: tpu}
run: >-
  python -m MaxText.inference_microbenchmark {{ engine }} inference_microbenchmark_prefill_lengths={{ tokens }}
  max_prefill_predict_length={{ tokens }} max_target_length={{ tokens + 1024 }} | tee "$BENCH_OUTPUT/report.txt"
metrics:
  prefill/*: {max: "{{ golden[model].prefill[tokens | string] }}"}
  decode: {max: "{{ golden[model].decode }}"}
