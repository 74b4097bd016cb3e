name: Stand-in for actions/checkout
description: Leaves what the real one does, which is one commit, detached, and a remote
inputs:
  ref:
    description: What to check out
  repository:
    description: Another repository, whose default branch is then the default ref
  path:
    description: The folder to put it in
    default: .
  token:
    description: Needed for another repository, as for a private one
  persist-credentials:
    description: Ignored, since the remote is a folder
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref || (inputs.repository && 'HEAD') || github.sha }}
        REPOSITORY: ${{ inputs.repository }}
        FOLDER: ${{ inputs.path }}
        TOKEN: ${{ inputs.token }}
      run: |
        origin=$STAND_IN_ORIGIN
        if [[ $REPOSITORY ]]; then
          : "${TOKEN:?is needed to read $REPOSITORY}"
          origin=$GITHUB_SERVER_URL/$REPOSITORY
        fi
        mkdir -p "$FOLDER"
        cd "$FOLDER"
        git init --quiet --initial-branch=unborn
        git remote add origin "$origin"
        git fetch --quiet --no-tags --depth=1 origin "$REF"
        git checkout --quiet --detach FETCH_HEAD
