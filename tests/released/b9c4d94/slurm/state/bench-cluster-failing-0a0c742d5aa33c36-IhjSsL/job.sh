#!/usr/bin/env bash
#SBATCH --job-name=bench-cluster-failing-0a0c742d5aa33c36
#SBATCH --time=40
#SBATCH --deadline=now+1481minutes
#SBATCH --chdir=@HOME@/.local/state/bench-action/slurm/bench-cluster-failing-0a0c742d5aa33c36-IhjSsL
#SBATCH --output=slurm.log
#SBATCH --no-requeue

export SLURM_EXPORT_ENV=ALL
@HOME@/.local/state/bench-action/slurm/bench-cluster-failing-0a0c742d5aa33c36-IhjSsL/bench-action --version >/dev/null || exit 126
exec @HOME@/.local/state/bench-action/slurm/bench-cluster-failing-0a0c742d5aa33c36-IhjSsL/bench-action internal slurm-job @HOME@/.local/state/bench-action/slurm/bench-cluster-failing-0a0c742d5aa33c36-IhjSsL
