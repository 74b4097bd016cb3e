name: Nightly
on:
  schedule: [{cron: "17 0 * * *"}]
  workflow_dispatch: {}
permissions: {}
concurrency: nightly
jobs:
  nightly:
    runs-on: [self-hosted, tpu]
    timeout-minutes: 480
    permissions:
      contents: write # the history branch
      issues: write # the issue for a bad night
      actions: read # the date of a night that is re-run
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - {id: stage, uses: org/bench-action/host@v1, with: {command: image stage}}
      - id: plan
        uses: org/bench-action/host@v1
        with: {command: plan, all: true, image: "${{ steps.stage.outputs.image }}"}
      - uses: org/bench-action/host@v1
        with: {command: run, all: true, image: "${{ steps.stage.outputs.image }}"}
      - id: promote
        uses: org/bench-action/host@v1
        with: {command: image promote, plan: "${{ steps.plan.outputs.plan }}"}
      - {if: cancelled(), uses: org/bench-action/host@v1, with: {command: cancel}}
      - {if: always(), uses: org/bench-action/host@v1, with: {command: image discard}}
      - if: ${{ !cancelled() }}
        uses: org/bench-action/host@v1
        with:
          command: report
          plan: ${{ steps.plan.outputs.plan }}
          fail-on: suspect
          record: |
            history
            ${{ steps.promote.outcome == 'success' && 'bucket' || '' }}
        env:
          SMTP_USERNAME: ${{ secrets.SMTP_USERNAME }}
          SMTP_PASSWORD: ${{ secrets.SMTP_PASSWORD }}
      - {if: always(), uses: actions/upload-artifact@v7, with: {name: results, path: bench-results, overwrite: true, include-hidden-files: true}}
