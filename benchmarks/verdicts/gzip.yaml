# gzip with the same input, and with 10% more, in 15 pairs at most, on a busy machine.
extends: _trials.yaml
vars: {work: gzip}
metrics:
  "*": {gate: false}
  duet/same/regressed: {max: 2.5}
  duet/same/unchanged: {min: 90}
  duet/slower/regressed: {min: 95}
