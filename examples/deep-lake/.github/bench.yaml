runners:
  a10:
    labels: [self-hosted, linux_gpu_a10]
    ec2: {instance: benchmarks-a10} # the Name tag of a stopped machine

gate: {label: run-benchmarks}

history: {repository: acme/benchmark-reports, token-env: REPORTS_TOKEN}

notify:
  slack: {on: always, events: [pull_request, push]}
