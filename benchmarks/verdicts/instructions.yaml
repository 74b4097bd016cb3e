# gzip with the same input, and with 2% more, at a threshold of 1%.
extends: _trials.yaml
vars: {work: instructions}
metrics:
  "*": {gate: false}
  instructions/same/regressed: {max: 0}
  instructions/same/unchanged: {min: 100}
  instructions/slower/regressed: {min: 100}
