name: Stand-in for actions/download-artifact
description: Copies each matching artifact to a folder of its name
inputs:
  pattern:
    description: A glob of names
    default: "*"
  path:
    description: Where to put them
    default: .
  merge-multiple:
    description: Whether they all go straight into the path
  run-id:
    description: The run that uploaded them
  github-token:
    description: Ignored
runs:
  using: composite
  steps:
    - shell: bash
      env:
        PATTERN: ${{ inputs.pattern }}
        FOLDER: ${{ inputs.path }}
        MERGE: ${{ inputs.merge-multiple }}
        RUN: ${{ inputs.run-id || github.run_id }}
      run: |
        for artifact in "$STAND_IN_ARTIFACTS/$RUN"/$PATTERN; do
          [[ -d $artifact ]] || continue
          [[ $MERGE != true ]] || artifact+=/.
          mkdir -p "$FOLDER"
          cp -R "$artifact" "$FOLDER"
        done
