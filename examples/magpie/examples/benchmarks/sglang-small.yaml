# In Magpie's own schema. Only the wrapper knows of bench-action.
benchmark:
  framework: sglang
  model: Qwen/Qwen2.5-0.5B-Instruct
  gpu_arch: gfx950
  envs: {TP: 1, CONC: 8, ISL: 256, OSL: 256}
  timeout_seconds: 1800
