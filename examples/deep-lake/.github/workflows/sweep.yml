# Ends a machine that a run left on, as when GitHub never started its `stop` job.
name: Sweep benchmark machines
on:
  schedule: [{cron: "41 * * * *"}]
permissions: {}
jobs:
  sweep:
    runs-on: ubuntu-latest
    permissions: {contents: read, id-token: write}
    steps:
      - {uses: actions/checkout@v7, with: {persist-credentials: false}}
      - uses: aws-actions/configure-aws-credentials@ec61189d14ec14c8efccab744f656cffd0e33f37 # v6.1.0
        with: {role-to-assume: "${{ vars.BENCH_AWS_ROLE }}", aws-region: "${{ vars.BENCH_AWS_REGION }}"}
      - {uses: org/bench-action@v1, with: {command: runner sweep, token: "${{ secrets.BENCH_RUNNER_TOKEN }}"}}
