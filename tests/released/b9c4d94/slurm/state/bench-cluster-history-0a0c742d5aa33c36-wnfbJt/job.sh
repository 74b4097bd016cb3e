#!/usr/bin/env bash
#SBATCH --job-name=bench-cluster-history-0a0c742d5aa33c36
#SBATCH --time=130
#SBATCH --deadline=now+1571minutes
#SBATCH --chdir=@HOME@/.local/state/bench-action/slurm/bench-cluster-history-0a0c742d5aa33c36-wnfbJt
#SBATCH --output=slurm.log
#SBATCH --no-requeue

export SLURM_EXPORT_ENV=ALL
@HOME@/.local/state/bench-action/slurm/bench-cluster-history-0a0c742d5aa33c36-wnfbJt/bench-action --version >/dev/null || exit 126
exec @HOME@/.local/state/bench-action/slurm/bench-cluster-history-0a0c742d5aa33c36-wnfbJt/bench-action internal slurm-job @HOME@/.local/state/bench-action/slurm/bench-cluster-history-0a0c742d5aa33c36-wnfbJt
