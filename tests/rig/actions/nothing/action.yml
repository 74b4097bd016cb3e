name: Stand-in for an action that logs in to an outside service
description: Does nothing, since a test gives the credentials of its own servers
runs:
  using: composite
  steps:
    - shell: bash
      run: "true"
