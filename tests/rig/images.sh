# shellcheck shell=bash
# Base images made on this machine, so that no test needs a registry. tests/it/support/rig.rs has the same names.

: "${tools:?is the folder to work in}"

DEBIAN_IMAGE=bench-test/debian:local
DEBIAN_PACKAGES=ca-certificates,curl,git,python3,valgrind,wrk
BUSYBOX_IMAGE=bench-test/busybox:local
# Stands in for the Dockerfile's BASE_IMAGE.
SLIM_IMAGE=bench-test/slim:local

test_images() {
  local_image "$BUSYBOX_IMAGE" busybox busybox_root &&
    local_image "$DEBIAN_IMAGE" "$DEBIAN_PACKAGES" debian_root bookworm "$DEBIAN_PACKAGES" &&
    local_image "$SLIM_IMAGE" trixie debian_root trixie "" &&
    action_runtime
}

# The Dockerfile's one stage that downloads anything. Tests find it in the engine's cache, and build with no network.
action_runtime() {
  docker build --network host --target runtime --build-arg BASE_IMAGE="$SLIM_IMAGE" --tag bench-test/runtime:local - <Dockerfile
}

# local_image NAME RECIPE COMMAND...: makes the image from the folder that `COMMAND... FOLDER` fills,
# unless it was made from the same recipe before.
local_image() {
  local name=$1 recipe=$2 root=$tools/rootfs status=0
  shift 2
  [[ $(docker image inspect --format '{{index .Config.Labels "recipe"}}' "$name") == "$recipe" ]] && return
  progress "making the image $name"
  as_root rm -rf --one-file-system "$root"
  mkdir -m 755 "$root" && "$@" "$root" &&
    as_root tar -C "$root" --one-file-system -c . | docker import \
      --change "LABEL recipe=$recipe" \
      --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
      --change 'CMD ["sh"]' - "$name" || status=$?
  as_root rm -rf --one-file-system "$root"
  return "$status"
}

# debian_root SUITE PACKAGE,... FOLDER
debian_root() {
  local suite=$1 packages=$2 root=$3
  from_debian debootstrap debootstrap debian-archive-keyring &&
    as_root debootstrap --variant=minbase ${packages:+--include="$packages"} "$suite" "$root" &&
    as_root find "$root"/var/{cache/apt,lib/apt/lists} "$root"/usr/share/{doc,info,locale,man} -type f -delete
}

busybox_root() {
  local root=$1 applet
  if ! have busybox || ldd "$(command -v busybox)"; then
    from_debian busybox-static busybox-static || return
  fi
  mkdir "$root"/{bin,etc,root} && mkdir -m 1777 "$root/tmp" && cp "$(command -v busybox)" "$root/bin" || return
  for applet in $(busybox --list); do
    [[ -e $root/bin/$applet ]] || ln -s busybox "$root/bin/$applet"
  done
  printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >"$root/etc/passwd"
  printf 'root:x:0:\nnogroup:x:65534:\n' >"$root/etc/group"
}
