# What every test of every template builds on.
runner: accelerator
timeout: 1h
service:
  container: {pull: always} # nightly tags move
