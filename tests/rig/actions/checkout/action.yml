name: Stand-in for actions/checkout
description: Leaves what the real one does, which is one commit, detached, and a remote
inputs:
  ref:
    description: What to check out
    default: ${{ github.sha }}
  persist-credentials:
    description: Ignored, since the remote is a folder
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref || github.sha }}
      run: |
        git init --quiet --initial-branch=unborn
        git remote add origin "$STAND_IN_ORIGIN"
        git fetch --quiet --no-tags --depth=1 origin "$REF"
        git checkout --quiet --detach FETCH_HEAD
