image:
  repository: registry.example.com/team/stack
  username: nightly-robot
  password-env: REGISTRY_PASSWORD
  context: stack
  build-args: {VERSION: "{{ commit }}"}
  test:
    - python -c 'import stack'
    - {name: sees the GPUs, run: nvidia-smi, devices: nvidia}
  manifest: /opt/versions.txt
  promote: [nightly, "nightly-{{ date }}"]
record: {bucket: "s3://reports/stack"}
notify:
  issue: {labels: benchmark}
  email: {on: always, to: perf@example.com, attach: [summary.md, versions.txt]}
