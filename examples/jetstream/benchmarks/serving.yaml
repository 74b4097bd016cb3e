extends: _stack.yaml
matrix:
  model: [mixtral-8x7b, llama2-70b]
service:
  container: {image: "{{ image }}", devices: tpu}
  run: python -m MaxText.maxengine_server {{ engine }} max_prefill_predict_length=1024 max_target_length=2048
  ready: {tcp: 9000, timeout: 30m}
container: "{{ image }}"
run: >-
  python /stack/JetStream/benchmarks/benchmark_serving.py --tokenizer {{ tokenizer }} --dataset openorca
  --num-prompts 1000 --max-output-length 1024 --run-eval true | tee "$BENCH_OUTPUT/report.txt"
metrics:
  output-throughput: {min: "{{ golden[model].throughput }}"}
  rouge1: {min: "{{ golden[model].rouge1 }}"}
