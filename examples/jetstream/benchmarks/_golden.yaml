# What every night must reach. The figures are made up: take yours from a good night.
vars:
  golden:
    mixtral-8x7b: {decode: 0.4ms, prefill: {"1024": 70ms}, throughput: 1400 tok/s, rouge1: 44}
    mixtral-8x22b: {decode: 0.6ms, prefill: {"1024": 120ms, "8192": 900ms}}
    llama2-70b: {throughput: 1000 tok/s, rouge1: 44}
