runners:
  default:
    # The cluster shares no storage with the workflow. With a runner on its login node, leave `ssh` out.
    ssh:
      host: bench@login.example.com
      key-env: CLUSTER_KEY
      known-hosts: .github/known_hosts
    slurm: {queue-timeout: 3h}
