# `plan` over 1,000 benchmark files in a repository of 50,000, of which 20 changed.
extends: _speed.yaml
metrics:
  times-as-fast-as-pyyaml: {min: 20}
  ten-times-the-files: {max: 12}
