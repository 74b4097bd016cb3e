name: Benchmark on demand

on:
  workflow_dispatch:
    inputs:
      template: {description: "A path, an https:// URL or s3://", required: true, default: templates/small.txt}
      instance-type: {description: The EC2 type, required: true, default: g5.2xlarge}
      image: {description: An image in place of the template's}
      record: {description: Where to record, type: choice, options: [none, history, table, cloudwatch], default: none}

permissions: {contents: read}

jobs:
  start:
    runs-on: ubuntu-latest
    permissions: {contents: read, id-token: write}
    outputs:
      plan: ${{ steps.start.outputs.plan }}
      matrix: ${{ steps.start.outputs.matrix }}
      any: ${{ steps.start.outputs.has-benchmarks }}
      attempt: ${{ steps.start.outputs.attempt }}
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - uses: aws-actions/configure-aws-credentials@ec61189d14ec14c8efccab744f656cffd0e33f37 # v6.1.0
        with: {role-to-assume: "${{ vars.BENCH_AWS_ROLE }}", aws-region: "${{ vars.BENCH_AWS_REGION }}"}
      - id: plan
        uses: org/bench-action@v1
        with:
          command: plan
          paths: ${{ inputs.template }}
          instance-type: ${{ inputs.instance-type }}
          image: ${{ inputs.image }}
      - id: start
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
      - uses: org/bench-action/host@v1
        with: {command: run, job: "${{ toJSON(matrix) }}"}
        env: {AWS_REGION: "${{ vars.BENCH_AWS_REGION }}"} # of an s3:// template's bucket
      - {if: cancelled(), uses: org/bench-action/host@v1, with: {command: cancel, job: "${{ toJSON(matrix) }}"}}
      - if: always() && needs.start.outputs.attempt == github.run_attempt
        uses: actions/upload-artifact@v7
        with: {name: "bench-${{ matrix.id }}", path: bench-results, overwrite: true, include-hidden-files: true}

  report:
    needs: [start, run]
    if: ${{ !cancelled() && needs.start.outputs.plan }}
    runs-on: ubuntu-latest
    permissions: {contents: write, id-token: write} # the history branch, and the stores in AWS
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - uses: aws-actions/configure-aws-credentials@ec61189d14ec14c8efccab744f656cffd0e33f37 # v6.1.0
        with: {role-to-assume: "${{ vars.BENCH_AWS_ROLE }}", aws-region: "${{ vars.BENCH_AWS_REGION }}"}
      - {uses: actions/download-artifact@v8, with: {pattern: bench-*, path: bench-results}}
      - uses: org/bench-action@v1
        with: {command: report, plan: "${{ needs.start.outputs.plan }}", record: "${{ inputs.record }}"}

  stop:
    needs: [start, run]
    if: always()
    runs-on: ubuntu-latest
    permissions: {contents: read, id-token: write}
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - uses: aws-actions/configure-aws-credentials@ec61189d14ec14c8efccab744f656cffd0e33f37 # v6.1.0
        with: {role-to-assume: "${{ vars.BENCH_AWS_ROLE }}", aws-region: "${{ vars.BENCH_AWS_REGION }}"}
      - {uses: org/bench-action@v1, with: {command: runner stop, token: "${{ secrets.BENCH_RUNNER_TOKEN }}"}}
