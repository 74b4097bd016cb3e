# shellcheck shell=bash
# What a test may ask for with `rig::require(NAME)`. `provide_NAME` sets it up, or fails with the reason.

: "${tools:?is the folder to install into}"

# shellcheck disable=SC2034 # read by tests/run
NEEDS="tools cc go valgrind perf py-spy lfs old-git sshd docker act linters gitea chromium mailpit registry moto slurm root"

provide_tools() {
  from_debian "hyperfine fio wrk iperf3 jq curl" hyperfine fio wrk iperf3 jq curl
}

provide_cc() {
  from_debian cc gcc libc6-dev
}

provide_go() {
  from_conda go 1.26.3 go-nocgo
}

provide_valgrind() {
  from_debian valgrind valgrind
}

provide_perf() {
  perf --version || from_debian perf linux-perf || from_debian perf_of_this_kernel "linux-tools-$(uname -r)" || return
  perf record --quiet --no-buildid-cache -e cpu-clock:u -o /dev/null -- true || refuse "the kernel refuses perf"
}

provide_py-spy() {
  from_pypi py-spy py-spy py-spy==0.4.4
}

provide_lfs() {
  from_debian git-lfs git-lfs
}

provide_old-git() {
  # The oldest that is supported, and the one before it. Tests find each as the link `git-VERSION`.
  local version
  for version in 2.30.2 2.29.2; do
    conda_environment git "$version" git && ln -sf "$tools/conda/git-$version/bin/git" "$tools/bin/git-$version" || return
  done
}

provide_sshd() {
  ((EUID == 0)) || refuse "sshd needs root's folder /run/sshd" || return
  from_debian "sshd ssh-keygen" openssh-server && mkdir -p /run/sshd
}

provide_docker() {
  docker version >/dev/null || refuse "no Docker engine answers; install and start one" || return
  test_images
}

provide_act() {
  from_conda act 0.2.87 && from_debian "ip nsenter unshare" iproute2 util-linux && tests/rig/loopback-only true
}

provide_linters() {
  from_conda actionlint 1.7.12 && from_conda shellcheck 0.11.0 && from_conda biome 2.4.10 &&
    from_pypi linters "zizmor ruff mypy" zizmor==1.33.1 ruff==0.17.5 mypy==2.4.1
}

provide_gitea() {
  from_conda gitea 1.25.5
}

provide_chromium() {
  from_debian chromium chromium fonts-dejavu-core fonts-noto-color-emoji
}

provide_mailpit() {
  from_conda mailpit 1.30.1 && from_debian openssl openssl
}

provide_registry() {
  from_debian "docker-registry htpasswd skopeo" docker-registry apache2-utils skopeo
}

provide_moto() {
  from_pypi moto "moto_server gcp-storage-emulator" 'moto[server]==5.2.7' gcp-storage-emulator==2026.7.19
}

provide_slurm() {
  ((EUID == 0)) || refuse "slurmd runs only as root" || return
  from_debian "slurmctld slurmd sbatch munged hpcc mpirun" slurmctld slurmd slurm-client munge hpcc openmpi-bin || return
  # Slurm's PMIx plugin opens the library by the name that only this package gives it.
  compgen -G '/usr/lib/*/pmix*/lib/libpmix.so' || from_debian libpmix.so libpmix-dev
}

provide_root() {
  ((EUID == 0)) || refuse "only root can give files away"
}
