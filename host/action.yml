name: bench-action on the host
description: bench-action on the runner itself, for benchmarks that need its toolchain, devices or Slurm

# begin generated interface (see docs/contributing/architecture.md)
inputs:
  command:
    description: |-
      What to do: `init`, `check`, `doctor`, `plan`, `run`, `report`, `ci`, `parse`, `diff`, `bisect`, `history import`, `history backfill`, `history export`, `history changes`, `history site`, `collect`, `cancel`, `convert`, `image stage`, `image promote`, `image discard`, `runner start`, `runner stop`, `runner sweep`, `schema`, `completions`
    default: ci
  paths:
    description: |-
      The command's arguments, such as benchmark files or a results folder [one a line]
  token:
    description: |-
      The token for GitHub's API and for git
    default: ${{ github.token }}
  working-directory:
    description: |-
      The repository's folder, after a checkout with `path`. Other paths start there
  accept:
    description: |-
      For `plan`, `run`, `report`, `ci`: Accept the regressions of `BENCHMARK[:METRIC] [+N%]` [one a line]
  action:
    description: |-
      For `init`: The action that the workflows use
  all:
    description: |-
      For `plan`, `run`, `ci`: Select every benchmark, whatever changed [`true` or `false`]
      For `collect`: Take the jobs of every workflow run and branch of this repository [`true` or `false`]
  bad:
    description: |-
      For `bisect`: The newer end [default: HEAD]
  base:
    description: |-
      For `plan`, `run`, `ci`: Select what changed since the merge base with this revision, and compare with it
  branch:
    description: |-
      For `history import`: The branch that the runs were made on [default: the repository's default branch]
      For `history backfill`: The branch to record under [default: the range's end, or else the current branch]
      For `history export`, `history changes`, `history site`: The branch that the runs were made on [default: all]
  budget:
    description: |-
      For `plan`, `run`, `ci`: Override what to spend on pairs: a time, or a count such as "10 runs"
      For `bisect`: What to spend in all: a time, builds included, or a count such as "200 runs" [default: `1h`]
  check-run:
    description: |-
      For `report`, `ci`: Also create a check run, named as the report is, that a branch rule can require [`true` or `false`]
  comment:
    description: |-
      For `report`, `ci`: When to comment on the pull request [`always`, `attention`, `never`] [default: `always`]
  detach:
    description: |-
      For `run`: Submit Slurm jobs and return; `collect` finishes their results [`true` or `false`]
  dry-run:
    description: |-
      For `run`: Print the scripts and files that would be submitted or run, and do nothing [`true` or `false`]
      For `report`: Show what would be done, and change nothing [`true` or `false`]
      For `image stage`, `image promote`, `image discard`: Change nothing in the registry [`true` or `false`]
      For `runner sweep`: Say what would be done, and change nothing [`true` or `false`]
  ec2:
    description: |-
      For `init`: Run benchmarks on EC2 machines that are started for each run [`true` or `false`]
  exact:
    description: |-
      For `diff`: These metrics have no noise, so one sample a side decides [one a line]
  fail-on:
    description: |-
      For `run`, `report`, `ci`, `diff`, `collect`: What gives exit code 1 [`never`, `failure`, `regression`, `suspect`, `not-compared`] [default: `regression`]
  force:
    description: |-
      For `init`: Replace files that exist [`true` or `false`]
  forks:
    description: |-
      For `init`: Also comment on pull requests from forks [`true` or `false`]
  format:
    description: |-
      For `run`, `ci`: The tool that wrote the output [default: detect it]
      For `parse`, `diff`: The tool that wrote it [default: detect it]
  from:
    description: |-
      For `run`, `ci`: Take a tool's existing output as the measurement; `-` is standard input
  good:
    description: |-
      For `bisect`: The older end [default: both ends are those of the newest regression in history]
  head:
    description: |-
      For `plan`, `run`, `ci`: The revision to measure [default: the event's, or the working tree]
  image:
    description: |-
      For `plan`, `run`, `ci`, `convert`: Override the head's image: the service's if there is one
      For `image stage`: An image to take instead of building one: a tag on this machine, or a digest in the project's repository
      For `image promote`: The staged image, by digest. By default the plan's
      For `image discard`: The staged image, by digest. If this run has staged another since, nothing is removed
  instance-type:
    description: |-
      For `plan`, `run`, `ci`: Override the runner's EC2 instance type
      For `runner start`: Launch this EC2 type in place of the runner's `types`
  into:
    description: |-
      For `convert`: The folder to write the benchmark files in. None is overwritten [default: print them]
  job:
    description: |-
      For `run`: Run one entry of the plan's matrix
      For `bisect`: Look only at the benchmarks of this entry of the plan's matrix, and at regressions of its commit
      For `collect`: Only the jobs that this entry of the plan's matrix left
      For `cancel`: The entry of the plan's matrix that was run
  json:
    description: |-
      For `doctor`, `bisect`, `history changes`: Print JSON [`true` or `false`]
      For `plan`: Print the plan as JSON [`true` or `false`]
      For `diff`: Print a result.json in place of the table [`true` or `false`]
  junit:
    description: |-
      For `report`, `ci`: Also write JUnit XML, with a case for each benchmark and each metric that gates
  max-commits:
    description: |-
      For `history backfill`: Spread this many commits over the range [default: every commit]
  max-errors:
    description: |-
      For `parse`, `diff`: The share of requests that may fail in a valid run [default: 1%]
  metric:
    description: |-
      For `plan`, `run`, `ci`: Gate only on the metrics that this name or glob matches [one a line]
      For `diff`: Gate on these metrics alone [one a line]
      For `bisect`: Follow a metric that this name or glob matches [default: of those that gate, the one that changed most] [one a line]
  name:
    description: |-
      For `run`, `ci`: With `--from`: the benchmark's name [default: the named benchmark file's, or else the output file's]
  nightly:
    description: |-
      For `init`: Also run everything each night, and keep an issue open while that fails [`true` or `false`]
  notify:
    description: |-
      For `report`, `ci`: The channels to tell, whatever the event. By default, those that are set up for this event [one a line] [`issue`, `slack`, `email`, `none`]
  output:
    description: |-
      For `history export`: Write to this file instead of standard output
  output-dir:
    description: |-
      For `run`, `ci`, `collect`: The results folder [default: `bench-results`]
      For `image stage`: The results folder, which gets the logs and the manifest [default: `bench-results`]
  pattern:
    description: |-
      For `parse`, `diff`: Read the named groups of this regular expression as metrics
  pick:
    description: |-
      For `parse`, `diff`: Read the value at a JSON Pointer as a metric [one a line]
  plan:
    description: |-
      For `report`, `image promote`: The plan: the `plan` output, or a file from `plan --json`
      For `runner start`: The `plan` output, or a file from `plan --json`
  record:
    description: |-
      For `report`, `ci`: The stores to record to. By default a push or a scheduled run with no override goes to all that are set up [one a line] [`history`, `bucket`, `cloudwatch`, `dynamodb`, `none`]
  region:
    description: |-
      For `runner stop`, `runner sweep`: An AWS region to search besides those of the project's runners [one a line]
  resume:
    description: |-
      For `run`, `ci`: Measure only what the results folder lacks for this commit and definition [`true` or `false`]
  runner:
    description: |-
      For `doctor`, `plan`, `run`, `ci`, `bisect`, `history backfill`: Override the runner
  self-hosted:
    description: |-
      For `init`: Run benchmarks on your own runners, one job each [`true` or `false`]
  set:
    description: |-
      For `doctor`, `plan`, `run`, `ci`, `bisect`, `history backfill`: Override a variable, or pin an axis of `matrix` or `cases` [one a line]
  set-head:
    description: |-
      For `plan`, `run`, `ci`: As `--set`, for the head alone: with `--base HEAD`, an A/B test of a value [one a line]
  tag:
    description: |-
      For `plan`, `run`, `ci`: Select the benchmarks with this tag [one a line]
  template:
    description: |-
      For `report`, `ci`: A minijinja template that replaces the layout of the summary and the comment
  threshold:
    description: |-
      For `plan`, `run`, `ci`: Override the threshold of every metric that is not exact
      For `diff`: The smallest change that counts [default: a result's own, or 5%]
      For `history changes`, `history site`: The smallest change that counts [default: each metric's own]
  title:
    description: |-
      For `report`, `ci`: The report's heading. Reports with different titles keep separate comments
  to:
    description: |-
      For `history export`: The form to write [`jsonl`, `csv`] [default: `jsonl`]
  verbose:
    description: |-
      For `doctor`, `run`, `ci`, `bisect`, `history backfill`: Keep every run's output on the console. Without it, pairs after the first show only progress [`true` or `false`]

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
      For `plan`, `runner start`: How many benchmarks the matrix runs
    value: ${{ steps.bench.outputs.count }}
  attempt:
    description: |-
      For `plan`, `runner start`: The attempt of the workflow run that made the matrix
    value: ${{ steps.bench.outputs.attempt }}
  plan:
    description: |-
      For `plan`, `runner start`, `collect`, `image promote`: The whole plan, packed, for a later step's input `plan`
    value: ${{ steps.bench.outputs.plan }}
  status:
    description: |-
      For `run`, `report`, `ci`, `collect`: The worst status of any benchmark, such as `passed` or `failed`
    value: ${{ steps.bench.outputs.status }}
  verdict:
    description: |-
      For `run`, `report`, `ci`, `collect`: The worst verdict, such as `regressed`; empty if nothing was compared
    value: ${{ steps.bench.outputs.verdict }}
  accepted:
    description: |-
      For `run`, `report`, `ci`, `collect`: How many benchmarks have a regression that was accepted
    value: ${{ steps.bench.outputs.accepted }}
  not-compared:
    description: |-
      For `run`, `report`, `ci`, `collect`: How many benchmarks were to be compared and were not, or only in part
    value: ${{ steps.bench.outputs.not-compared }}
  not-compared-reasons:
    description: |-
      For `run`, `report`, `ci`, `collect`: Why, such as `base-failed`, with commas between
    value: ${{ steps.bench.outputs.not-compared-reasons }}
  results:
    description: |-
      For `run`, `report`, `ci`, `collect`: The results folder, as a later step opens it: from the workspace, or absolute
    value: ${{ steps.bench.outputs.results }}
  culprit:
    description: |-
      For `bisect`: The commit that made the change; empty if none was found
    value: ${{ steps.bench.outputs.culprit }}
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
        INPUT_WORKING-DIRECTORY: ${{ inputs.working-directory }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_ACTION: ${{ inputs.action }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_BAD: ${{ inputs.bad }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_CHECK-RUN: ${{ inputs.check-run }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_DETACH: ${{ inputs.detach }}
        INPUT_DRY-RUN: ${{ inputs.dry-run }}
        INPUT_EC2: ${{ inputs.ec2 }}
        INPUT_EXACT: ${{ inputs.exact }}
        INPUT_FAIL-ON: ${{ inputs.fail-on }}
        INPUT_FORCE: ${{ inputs.force }}
        INPUT_FORKS: ${{ inputs.forks }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_FROM: ${{ inputs.from }}
        INPUT_GOOD: ${{ inputs.good }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_IMAGE: ${{ inputs.image }}
        INPUT_INSTANCE-TYPE: ${{ inputs.instance-type }}
        INPUT_INTO: ${{ inputs.into }}
        INPUT_JOB: ${{ inputs.job }}
        INPUT_JSON: ${{ inputs.json }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_MAX-COMMITS: ${{ inputs.max-commits }}
        INPUT_MAX-ERRORS: ${{ inputs.max-errors }}
        INPUT_METRIC: ${{ inputs.metric }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_NIGHTLY: ${{ inputs.nightly }}
        INPUT_NOTIFY: ${{ inputs.notify }}
        INPUT_OUTPUT: ${{ inputs.output }}
        INPUT_OUTPUT-DIR: ${{ inputs.output-dir }}
        INPUT_PATTERN: ${{ inputs.pattern }}
        INPUT_PICK: ${{ inputs.pick }}
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_RECORD: ${{ inputs.record }}
        INPUT_REGION: ${{ inputs.region }}
        INPUT_RESUME: ${{ inputs.resume }}
        INPUT_RUNNER: ${{ inputs.runner }}
        INPUT_SELF-HOSTED: ${{ inputs.self-hosted }}
        INPUT_SET: ${{ inputs.set }}
        INPUT_SET-HEAD: ${{ inputs.set-head }}
        INPUT_TAG: ${{ inputs.tag }}
        INPUT_TEMPLATE: ${{ inputs.template }}
        INPUT_THRESHOLD: ${{ inputs.threshold }}
        INPUT_TITLE: ${{ inputs.title }}
        INPUT_TO: ${{ inputs.to }}
        INPUT_VERBOSE: ${{ inputs.verbose }}
        # end generated variables
