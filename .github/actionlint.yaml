self-hosted-runner:
  labels: [gpu, tpu]
