name: Benchmarks

on:
  pull_request:
  push: {branches: [main]} # records what pull requests are compared with
  workflow_dispatch:
    inputs:
      config: {description: One file to run in place of what changed}
      base: {description: What to compare with, default: origin/main}

permissions: {contents: read}

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

env:
  BENCH_PULL_REQUESTS: ${{ vars.BENCH_PULL_REQUESTS }}

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      plan: ${{ steps.plan.outputs.plan }}
      matrix: ${{ steps.plan.outputs.matrix }}
      any: ${{ steps.plan.outputs.has-benchmarks }}
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - id: plan
        uses: org/bench-action@v1
        with: {command: plan, paths: "${{ inputs.config }}", base: "${{ inputs.base }}"}

  run:
    needs: plan
    if: needs.plan.outputs.any == 'true'
    strategy: {fail-fast: false, max-parallel: 2, matrix: "${{ fromJSON(needs.plan.outputs.matrix) }}"}
    runs-on: ${{ matrix.runs-on }}
    timeout-minutes: ${{ matrix.timeout-minutes }}
    environment: benchmarks
    steps:
      - {uses: actions/checkout@v7, with: {ref: "${{ matrix.head }}", persist-credentials: false}}
      - {uses: org/bench-action/host@v1, with: {command: run, job: "${{ toJSON(matrix) }}"}}
      - {if: cancelled(), uses: org/bench-action/host@v1, with: {command: cancel, job: "${{ toJSON(matrix) }}"}}
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: "bench-${{ matrix.id }}", path: bench-results, overwrite: true, include-hidden-files: true}

  report:
    needs: [plan, run]
    if: ${{ !cancelled() && needs.plan.outputs.plan }}
    runs-on: ubuntu-latest
    permissions: {contents: write, pull-requests: write, actions: read, checks: read} # history, comment, timeouts
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - {uses: actions/download-artifact@v8, with: {pattern: bench-*, path: bench-results}}
      - {uses: org/bench-action@v1, with: {command: report, plan: "${{ needs.plan.outputs.plan }}"}}
