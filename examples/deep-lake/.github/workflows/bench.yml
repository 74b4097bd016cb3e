name: Benchmarks

on:
  pull_request: {types: [labeled]}
  push: {branches: ["release/**"]}

permissions: {contents: read}

# With the label's name in the group, another label cancels nothing.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}-${{ github.event.label.name }}
  cancel-in-progress: true

jobs:
  start:
    runs-on: ubuntu-latest
    permissions: {contents: read, id-token: write, pull-requests: write} # AWS, and taking the label off
    outputs:
      plan: ${{ steps.start.outputs.plan || steps.plan.outputs.plan }}
      matrix: ${{ steps.start.outputs.matrix }}
      any: ${{ steps.start.outputs.has-benchmarks }}
      attempt: ${{ steps.start.outputs.attempt }}
      wanted: ${{ steps.plan.outputs.has-benchmarks }}
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - {id: plan, uses: org/bench-action@v1, with: {command: plan, all: true}}
      - uses: aws-actions/configure-aws-credentials@ec61189d14ec14c8efccab744f656cffd0e33f37 # v6.1.0
        if: steps.plan.outputs.has-benchmarks == 'true'
        with: {role-to-assume: "${{ vars.BENCH_AWS_ROLE }}", aws-region: "${{ vars.BENCH_AWS_REGION }}"}
      - id: start
        if: steps.plan.outputs.has-benchmarks == 'true'
        uses: org/bench-action@v1
        with: {command: runner start, plan: "${{ steps.plan.outputs.plan }}", token: "${{ secrets.BENCH_RUNNER_TOKEN }}"}

  run:
    needs: start
    if: needs.start.outputs.any == 'true'
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.start.outputs.matrix) }}"}
    # "Re-run failed jobs" starts no machine, so the job fails on GitHub's own instead of queueing for a day.
    runs-on: ${{ needs.start.outputs.attempt == github.run_attempt && matrix.runs-on || 'ubuntu-latest' }}
    timeout-minutes: ${{ matrix.timeout-minutes }}
    steps:
      - if: needs.start.outputs.attempt != github.run_attempt
        run: echo '::error::Choose "Re-run all jobs", which starts the machine again.' && exit 1
      - {uses: actions/checkout@v7, with: {ref: "${{ matrix.head }}", persist-credentials: false}}
      - uses: actions/checkout@v7
        with: {repository: acme/benchmarks, path: suite, token: "${{ secrets.SUITE_TOKEN }}", persist-credentials: false}
      - {uses: org/bench-action/host@v1, with: {command: run, job: "${{ toJSON(matrix) }}"}}
      - {if: cancelled(), uses: org/bench-action/host@v1, with: {command: cancel, job: "${{ toJSON(matrix) }}"}}
      - if: always() && needs.start.outputs.attempt == github.run_attempt
        uses: actions/upload-artifact@v7
        with: {name: "bench-${{ matrix.id }}", path: bench-results, overwrite: true, include-hidden-files: true}

  report:
    needs: [start, run]
    if: ${{ !cancelled() && needs.start.outputs.plan }}
    runs-on: ubuntu-latest
    permissions: {contents: read, pull-requests: write, actions: read, checks: read} # the comment, and timeouts
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - {uses: actions/download-artifact@v8, with: {pattern: bench-*, path: bench-results}}
      - uses: org/bench-action@v1
        with: {command: report, plan: "${{ needs.start.outputs.plan }}"}
        env:
          REPORTS_TOKEN: ${{ secrets.REPORTS_TOKEN }}
          SLACK_WEBHOOK_URL: ${{ secrets.SLACK_WEBHOOK_URL }}

  stop:
    needs: [start, run]
    if: always() && needs.start.outputs.wanted != 'false' # also if `start` gave no output
    runs-on: ubuntu-latest
    permissions: {contents: read, id-token: write}
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - uses: aws-actions/configure-aws-credentials@ec61189d14ec14c8efccab744f656cffd0e33f37 # v6.1.0
        with: {role-to-assume: "${{ vars.BENCH_AWS_ROLE }}", aws-region: "${{ vars.BENCH_AWS_REGION }}"}
      - {uses: org/bench-action@v1, with: {command: runner stop, token: "${{ secrets.BENCH_RUNNER_TOKEN }}"}}
