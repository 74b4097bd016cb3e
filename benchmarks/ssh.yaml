# A whole comparison over SSH, after a small change to a repository of 100 MB.
extends: _speed.yaml
metrics:
  times-ssh-true: {max: 10}
  sent: {max: 1 MB}
