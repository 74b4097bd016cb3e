#!/usr/bin/env bash
#SBATCH --job-name=bench-cluster-paired-0a0c742d5aa33c36
#SBATCH --time=110
#SBATCH --deadline=now+1551minutes
#SBATCH --chdir=@HOME@/.local/state/bench-action/slurm/bench-cluster-paired-0a0c742d5aa33c36-w39Qpd
#SBATCH --output=slurm.log
#SBATCH --no-requeue

export SLURM_EXPORT_ENV=ALL
@HOME@/.local/state/bench-action/slurm/bench-cluster-paired-0a0c742d5aa33c36-w39Qpd/bench-action --version >/dev/null || exit 126
exec @HOME@/.local/state/bench-action/slurm/bench-cluster-paired-0a0c742d5aa33c36-w39Qpd/bench-action internal slurm-job @HOME@/.local/state/bench-action/slurm/bench-cluster-paired-0a0c742d5aa33c36-w39Qpd
