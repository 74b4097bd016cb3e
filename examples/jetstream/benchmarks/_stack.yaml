extends: _golden.yaml
runner: tpu
vars:
  image: us-docker.pkg.dev/my-project/inference/stack:nightly
  tokenizers: {mixtral-8x7b: mistral-v1, mixtral-8x22b: mistral-v3, llama2-70b: llama2}
  tokenizer: /stack/maxtext/assets/tokenizer.{{ tokenizers[model] }}
  engine: >-
    /stack/maxtext/MaxText/configs/inference.yml model_name={{ model }} tokenizer_path={{ tokenizer }}
    load_parameters_path=gs://my-bucket/checkpoints/{{ model }} quantization=int8 checkpoint_is_quantized=true
results: jetstream
timeout: 1h
