# shellcheck shell=bash
# Three ways to install a program. Each does nothing when its programs are there already.
# Progress goes to descriptor 3, and everything else to the log.

: "${tools:?is the folder to install into}"

have() {
  local program
  for program; do
    command -v "$program" >/dev/null || return
  done
}

refuse() {
  echo "$*" >&2
  return 1
}

progress() {
  echo "tests/run: $*" >&3
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo --non-interactive "$@"; fi
}

# from_debian "PROGRAM..." PACKAGE...
from_debian() {
  local programs=$1
  shift
  # shellcheck disable=SC2086 # a list of words
  have $programs && return
  have apt-get || refuse "there is no apt-get; put these on the PATH: $programs" || return
  progress "installing $*"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --yes --quiet --option DPkg::Lock::Timeout=600)
  if [[ -z ${apt_is_updated-} ]]; then
    # One unreachable source fails the update, while the others may be all that we need.
    as_root "${apt[@]}" update || true
    apt_is_updated=1
  fi
  as_root tests/rig/without-services "${apt[@]}" install --no-install-recommends "$@"
}

# from_conda PROGRAM VERSION [PACKAGE], which by default is named after its program.
from_conda() {
  local program=$1 version=$2 package=${3-$1}
  if ! have micromamba; then
    have "$program" || refuse "put $program on the PATH, or micromamba to install it"
    return
  fi
  conda_environment "$program" "$version" "$package" && expose "$tools/conda/$program-$version/bin/$program"
}

# conda_environment PROGRAM VERSION PACKAGE: installs it in conda/PROGRAM-VERSION.
conda_environment() {
  local prefix=$tools/conda/$1-$2
  [[ -x $prefix/bin/$1 ]] && return
  progress "installing $1 $2"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$3=$2"
}

# from_pypi NAME "PROGRAM..." REQUIREMENT...
from_pypi() {
  local venv=$tools/python/$1 programs=$2 program
  shift 2
  if [[ $(cat "$venv/requirements" 2>/dev/null) != "$*" ]] || ! "$venv/bin/python" -c ''; then
    python3 -c 'import ensurepip' || from_debian python3-venv python3-venv || return
    progress "installing $*"
    python3 -m venv --clear "$venv" && "$venv/bin/pip" install --quiet --no-compile "$@" || return
    echo "$*" >"$venv/requirements"
  fi
  for program in $programs; do
    expose "$venv/bin/$program"
  done
}

# Only the programs asked for go on the PATH: an environment also holds a git, perl or python of its own.
expose() {
  local link=$tools/bin/${1##*/}
  [[ $link -ef $1 ]] || ln -sf "$1" "$link"
}
