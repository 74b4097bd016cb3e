# Judging and recording 50 metrics with 10,000 recorded runs, and with 100.
extends: _speed.yaml
metrics:
  hundred-times-the-runs: {max: 1.5}
  memory: {max: 64MB}
