# A Go library's suite as `init` sets it up, the same and with 20% more work in one function, on a busy machine.
extends: _trials.yaml
vars: {work: go}
metrics:
  "*": {gate: false}
  duet/same/regressed: {max: 2.5}
  duet/same/unchanged: {min: 75}
  duet/slower/regressed: {min: 90}
