tags: [nightly]
runner: gpu
container: {image: "registry.example.com/team/stack:nightly", devices: nvidia}  # `--image` replaces the image
run: stack-bench decode --json
results: json
metrics:
  throughput: {min: 1500 tok/s}  # a golden number
