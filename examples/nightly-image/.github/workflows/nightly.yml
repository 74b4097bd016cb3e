name: Nightly
on:
  schedule: [{cron: "17 2 * * *"}]
  workflow_dispatch: {}
permissions: {contents: read}
concurrency: nightly
jobs:
  stage:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 120
    outputs:
      image: ${{ steps.stage.outputs.image }}
      plan: ${{ steps.plan.outputs.plan }}
      matrix: ${{ steps.plan.outputs.matrix }}
      any: ${{ steps.plan.outputs.has-benchmarks }}
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - id: stage
        uses: org/bench-action/host@v1
        with: {command: image stage}
        env: {REGISTRY_PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
      - id: plan
        uses: org/bench-action/host@v1
        with: {command: plan, tag: nightly, image: "${{ steps.stage.outputs.image }}"}
      - {if: cancelled(), uses: org/bench-action/host@v1, with: {command: cancel}}
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: bench-_image, path: bench-results, overwrite: true, include-hidden-files: true}

  run:
    name: ${{ matrix.name }}
    needs: stage
    if: needs.stage.outputs.any == 'true'
    strategy: {fail-fast: false, matrix: "${{ fromJSON(needs.stage.outputs.matrix) }}"}
    runs-on: ${{ matrix.runs-on }}
    timeout-minutes: ${{ matrix.timeout-minutes }}
    steps:
      - {uses: actions/checkout@v7, with: {ref: "${{ matrix.head }}", persist-credentials: false}}
      - uses: org/bench-action/host@v1
        with: {command: run, job: "${{ toJSON(matrix) }}"}
        env: {REGISTRY_PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
      - {if: cancelled(), uses: org/bench-action/host@v1, with: {command: cancel, job: "${{ toJSON(matrix) }}"}}
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: "bench-${{ matrix.id }}", path: bench-results, overwrite: true, include-hidden-files: true}

  report:
    needs: [stage, run]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions: {actions: read, contents: write, issues: write, id-token: write}
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - {uses: actions/download-artifact@v8, with: {pattern: bench-*, path: bench-results}}
      - uses: aws-actions/configure-aws-credentials@ec61189d14ec14c8efccab744f656cffd0e33f37 # v6.1.0
        continue-on-error: true  # people are told even if the bucket is out of reach
        with: {role-to-assume: "${{ vars.BENCH_AWS_ROLE }}", aws-region: us-east-1}
      - if: needs.stage.result == 'success'
        uses: org/bench-action@v1
        with: {command: image promote, plan: "${{ needs.stage.outputs.plan }}"}
        env: {REGISTRY_PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
      - if: ${{ !cancelled() }}
        uses: org/bench-action@v1
        with:
          command: report
          plan: ${{ needs.stage.outputs.plan }}
          record: |  # a run with `image` records only when told to
            history
            bucket
        env:
          SMTP_HOST: smtp.example.com
          SMTP_USERNAME: ${{ secrets.SMTP_USERNAME }}
          SMTP_PASSWORD: ${{ secrets.SMTP_PASSWORD }}

  discard:  # after a promotion it finds nothing to do
    needs: [stage, run, report]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - uses: org/bench-action@v1
        with: {command: image discard}
        env: {REGISTRY_PASSWORD: "${{ secrets.REGISTRY_PASSWORD }}"}
