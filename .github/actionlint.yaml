self-hosted-runner:
  labels: [tpu]
