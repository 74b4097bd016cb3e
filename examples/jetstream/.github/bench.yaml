runners:
  tpu: {labels: [self-hosted, tpu], free-disk: 100g}

image:
  repository: us-docker.pkg.dev/my-project/inference/stack
  context: stack
  pull: true
  no-cache: true # the Dockerfile installs each project's latest commit
  test:
    - python -c 'import jetstream, MaxText'
    - name: JAX finds the TPU
      run: python -c 'import jax; jax.devices("tpu")'
      devices: tpu
  manifest: /stack/manifest.txt

record:
  bucket: {url: "gs://my-bucket/stack", files: manifest.txt}

notify:
  issue: {labels: nightly}
  email:
    on: always
    to: inference@example.com
    host: smtp.example.com
    port: 465
    attach: [summary.md, manifest.txt, report.txt, benchmarks/_golden.yaml]
