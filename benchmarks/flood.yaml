# A benchmark that prints 1 GiB.
extends: _speed.yaml
metrics:
  share-of-tees-speed: {min: 0.5}
  memory: {max: 64MB}
