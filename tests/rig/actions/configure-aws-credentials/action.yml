name: Stand-in for aws-actions/configure-aws-credentials
description: Gives the rest of this job, and no other, a region and keys that only a test's own servers take
inputs:
  role-to-assume:
    description: Must not be empty
  aws-region:
    description: The region
runs:
  using: composite
  steps:
    - shell: bash
      env:
        ROLE: ${{ inputs.role-to-assume }}
        REGION: ${{ inputs.aws-region }}
      run: | # zizmor: ignore[github-env]
        : "${ROLE:?}" "${REGION:?}" "${AWS_ENDPOINT_URL:?must point at a local server}"
        printf '%s\n' "AWS_REGION=$REGION" AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test >>"$GITHUB_ENV"
