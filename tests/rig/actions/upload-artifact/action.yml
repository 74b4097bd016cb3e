name: Stand-in for actions/upload-artifact
description: Copies one folder to where the run's other jobs find it
inputs:
  name:
    description: The artifact's name
    default: artifact
  path:
    description: The folder
  overwrite:
    description: Whether the name may be taken
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
        OVERWRITE: ${{ inputs.overwrite }}
      run: |
        [[ -d $FOLDER ]] || exit 0
        artifact=$STAND_IN_ARTIFACTS/$GITHUB_RUN_ID/$NAME
        [[ $OVERWRITE != true ]] || rm -rf "$artifact"
        mkdir -p "${artifact%/*}"
        mkdir "$artifact"
        # The real one leaves hidden files out, and follows links.
        tar -C "$FOLDER" --exclude='*/.*' --dereference -c . | tar -C "$artifact" -x
