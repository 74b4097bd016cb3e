runners:
  default:
    labels: [self-hosted, login]
    slurm: {queue-timeout: 12h}
