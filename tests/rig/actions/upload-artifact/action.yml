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
  include-hidden-files:
    description: Whether to copy what starts with a dot
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        FOLDER: ${{ inputs.path }}
        OVERWRITE: ${{ inputs.overwrite }}
        HIDDEN: ${{ inputs.include-hidden-files }}
      run: |
        [[ -d $FOLDER ]] || exit 0
        artifact=$STAND_IN_ARTIFACTS/$GITHUB_RUN_ID/$NAME
        [[ $OVERWRITE != true ]] || rm -rf "$artifact"
        mkdir -p "${artifact%/*}"
        mkdir "$artifact"
        # The real one follows links.
        options=(--dereference)
        [[ $HIDDEN == true ]] || options+=(--exclude='*/.*')
        tar -C "$FOLDER" "${options[@]}" -c . | tar -C "$artifact" -x
        if [[ $(find "$artifact" -name $'*[":<>|*?\r\n]*') ]]; then
          rm -rf "$artifact"
          echo "::error::a path in $FOLDER has a character that no artifact may have"
          exit 1
        fi
