# The `time` of `sleep 0.1`.
extends: _speed.yaml
metrics:
  distance-from-hyperfine: {max: 1ms}
