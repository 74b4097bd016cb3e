name: bench-action on the host
description: bench-action on the runner itself, for benchmarks that need its toolchain, devices or Slurm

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
    value: ${{ steps.bench.outputs.matrix }}
  has-benchmarks:
    description: |-
      For `plan`, `runner start`: `true` if the matrix has an entry, else `false`. GitHub refuses an empty matrix
    value: ${{ steps.bench.outputs.has-benchmarks }}
  has_benchmarks:
    description: |-
      For `plan`, `runner start`: The same as `has-benchmarks`
    value: ${{ steps.bench.outputs.has_benchmarks }}
  count:
    description: |-
      For `plan`, `runner start`: How many benchmarks were selected
    value: ${{ steps.bench.outputs.count }}
  attempt:
    description: |-
      For `plan`, `runner start`: The attempt of the workflow run that made the matrix
    value: ${{ steps.bench.outputs.attempt }}
  plan:
    description: |-
      For `plan`, `runner start`: The whole plan, packed, for a later step's input `plan`
    value: ${{ steps.bench.outputs.plan }}
  status:
    description: |-
      For `run`, `report`, `ci`: The worst status of any benchmark, such as `passed` or `failed`
    value: ${{ steps.bench.outputs.status }}
  verdict:
    description: |-
      For `run`, `report`, `ci`: The worst verdict, such as `regressed`; empty if nothing was compared
    value: ${{ steps.bench.outputs.verdict }}
  results:
    description: |-
      For `run`, `report`, `ci`: The results folder
    value: ${{ steps.bench.outputs.results }}
  image:
    description: |-
      For `image stage`: The staged image by digest, for a later step's input `image`
    value: ${{ steps.bench.outputs.image }}
# end generated interface

runs:
  using: composite
  steps:
    - id: bench
      shell: bash
      # With `exec`, the runner's signals reach the binary.
      run: |
        binary=$(env -u INPUT_TOKEN bash "$GITHUB_ACTION_PATH/find-binary")
        exec "$binary"
      env:
        # begin generated variables
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_ACTION: ${{ inputs.action }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_DRY-RUN: ${{ inputs.dry-run }}
        INPUT_EC2: ${{ inputs.ec2 }}
        INPUT_FAIL-ON: ${{ inputs.fail-on }}
        INPUT_FORCE: ${{ inputs.force }}
        INPUT_FORKS: ${{ inputs.forks }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_JSON: ${{ inputs.json }}
        INPUT_MAX-ERRORS: ${{ inputs.max-errors }}
        INPUT_NIGHTLY: ${{ inputs.nightly }}
        INPUT_NOTIFY: ${{ inputs.notify }}
        INPUT_OUTPUT: ${{ inputs.output }}
        INPUT_PATTERN: ${{ inputs.pattern }}
        INPUT_PICK: ${{ inputs.pick }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_RECORD: ${{ inputs.record }}
        INPUT_SELF-HOSTED: ${{ inputs.self-hosted }}
        INPUT_TEMPLATE: ${{ inputs.template }}
        INPUT_THRESHOLD: ${{ inputs.threshold }}
        INPUT_TITLE: ${{ inputs.title }}
        INPUT_TO: ${{ inputs.to }}
        # end generated variables
