# `report` of 256 results with 100 metrics each.
extends: _speed.yaml
metrics:
  times-jq: {max: 3}
