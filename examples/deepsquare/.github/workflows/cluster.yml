name: Cluster benchmarks
on:
  schedule: [{cron: "0 2 * * 0"}]
  workflow_dispatch:
    inputs:
      suite: {description: Suite, type: choice, options: [hpl, osu, ior, speedtest]}
      memory: {description: "HPL: the share of memory", default: 25%}
      block-size: {description: "HPL: the block size", default: "512"}
permissions: {}
concurrency: cluster
jobs:
  measure:
    name: Measure
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      contents: write # for history
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: org/bench-action/host@v1
        env:
          CLUSTER_KEY: ${{ secrets.CLUSTER_KEY }}
        with:
          paths: ${{ inputs.suite && format('benchmarks/{0}.yaml', inputs.suite) || 'benchmarks' }}
          set: |
            ${{ inputs.suite == 'hpl' && format('memory={0}', inputs.memory) || '' }}
            ${{ inputs.suite == 'hpl' && format('block-size={0}', inputs.block-size) || '' }}
