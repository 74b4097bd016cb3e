# How long gzip takes over this repository's lock file, at three levels.
name: gzip
matrix:
  level: [1, 6, 9]
run: for _ in {1..20}; do gzip -{{ level }} < Cargo.lock > /dev/null; done
warmup: 1
repeat: 5
