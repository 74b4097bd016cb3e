runners:
  default:
    slurm: {queue-timeout: 12h}
