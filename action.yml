name: bench-action
description: Benchmarks on real hardware, from a pull request's diff to a verdict
branding:
  icon: activity
  color: blue

# begin generated interface (see docs/testing.md)
inputs:
  command:
    description: |-
      What to do: `init`, `report`, `parse`, `history import`, `history export`, `history changes`, `history site`, `collect`, `convert`, `image`, `runner`, `completions`
    default: ci
  paths:
    description: |-
      The command's arguments, such as benchmark files or a results folder [one a line]
  token:
    description: |-
      The token for GitHub's API and for git
    default: ${{ github.token }}
  action:
    description: |-
      For `init`: The action that the workflows use
  branch:
    description: |-
      For `history import`: The branch that the runs were made on [default: the repository's default branch]
      For `history export`, `history changes`, `history site`: The branch that the runs were made on [default: all]
  comment:
    description: |-
      For `report`: When to comment on the pull request [`always`, `attention`, `never`] [default: `always`]
  dry-run:
    description: |-
      For `report`: Show what would be done, and change nothing [`true` or `false`]
  ec2:
    description: |-
      For `init`: Run benchmarks on EC2 machines that are started for each run [`true` or `false`]
  fail-on:
    description: |-
      For `report`: What gives exit code 1 [`never`, `failure`, `regression`, `suspect`] [default: `regression`]
  force:
    description: |-
      For `init`: Replace files that exist [`true` or `false`]
  forks:
    description: |-
      For `init`: Also comment on pull requests from forks [`true` or `false`]
  format:
    description: |-
      For `parse`: The tool that wrote it [default: detect it]
  json:
    description: |-
      For `history changes`: Print JSON [`true` or `false`]
  max-errors:
    description: |-
      For `parse`: The share of requests that may fail in a valid run [default: 1%]
  nightly:
    description: |-
      For `init`: Also run everything each night, and keep an issue open while that fails [`true` or `false`]
  notify:
    description: |-
      For `report`: The channels to tell, whatever the event. By default, those that are set up for this event [one a line] [`issue`, `slack`, `email`, `none`]
  output:
    description: |-
      For `history export`: Write to this file instead of standard output
  pattern:
    description: |-
      For `parse`: Read the named groups of this regular expression as metrics
  pick:
    description: |-
      For `parse`: Read the value at a JSON Pointer as a metric [one a line]
  plan:
    description: |-
      For `report`: The plan: the `plan` output, or a file from `plan --json`
  record:
    description: |-
      For `report`: The stores to record to. By default a push or a scheduled run with no override goes to all that are set up [one a line] [`history`, `bucket`, `cloudwatch`, `dynamodb`, `none`]
  self-hosted:
    description: |-
      For `init`: Run benchmarks on your own runners, one job each [`true` or `false`]
  template:
    description: |-
      For `report`: A minijinja template that replaces the layout of the summary and the comment
  threshold:
    description: |-
      For `history changes`, `history site`: The smallest change that counts [default: each metric's own]
  title:
    description: |-
      For `report`: The report's heading. Reports with different titles keep separate comments
  to:
    description: |-
      For `history export`: The form to write [`jsonl`, `csv`] [default: `jsonl`]

outputs:
  matrix:
    description: |-
      For `plan`, `runner start`: The job matrix as JSON, for `strategy.matrix`
  has-benchmarks:
    description: |-
      For `plan`, `runner start`: `true` if the matrix has an entry, else `false`. GitHub refuses an empty matrix
  has_benchmarks:
    description: |-
      For `plan`, `runner start`: The same as `has-benchmarks`
  count:
    description: |-
      For `plan`, `runner start`: How many benchmarks were selected
  attempt:
    description: |-
      For `plan`, `runner start`: The attempt of the workflow run that made the matrix
  plan:
    description: |-
      For `plan`, `runner start`: The whole plan, packed, for a later step's input `plan`
  status:
    description: |-
      For `run`, `report`, `ci`: The worst status of any benchmark, such as `passed` or `failed`
  verdict:
    description: |-
      For `run`, `report`, `ci`: The worst verdict, such as `regressed`; empty if nothing was compared
  results:
    description: |-
      For `run`, `report`, `ci`: The results folder
  image:
    description: |-
      For `image stage`: The staged image by digest, for a later step's input `image`
# end generated interface

runs:
  using: docker
  image: Dockerfile
  post-entrypoint: bench-action-post
