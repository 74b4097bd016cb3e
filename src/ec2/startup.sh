#!/bin/bash
# shellcheck disable=SC2154 # the variables come in place of the next line
# SETTINGS

# The instance was launched so that powering off terminates it.
end() {
  trap - EXIT
  (echo "bench-action: ending the machine: $1") || true
  shutdown -h now || poweroff -f
  exit
}

# Nothing may come before the deadline is armed.
trap 'end "its start-up failed"' EXIT
left=$((deadline - $(date +%s)))
((left > 0)) || end "its deadline has passed"
shutdown -h "+$(((left + 59) / 60))"

# A reboot forgets that, so a timer holds it too. The runner does not come back, so neither need the machine.
mkdir -p /var/lib/cloud/scripts/per-boot /etc/systemd/system
printf '#!/bin/sh\necho "bench-action: ending the machine: it rebooted"\nshutdown -h now || poweroff -f\n' \
  >/var/lib/cloud/scripts/per-boot/bench-action
chmod +x /var/lib/cloud/scripts/per-boot/bench-action
printf '[Service]\nType=oneshot\nExecStart=/bin/sh -c "shutdown -h now || poweroff -f"\n' \
  >/etc/systemd/system/bench-action-deadline.service
printf '[Timer]\nOnCalendar=%s UTC\nPersistent=true\n[Install]\nWantedBy=timers.target\n' \
  "$(date -u -d "@$deadline" '+%F %T')" >/etc/systemd/system/bench-action-deadline.timer
systemctl enable --now --no-block bench-action-deadline.timer

set -eo pipefail
state=/var/lib/bench-action
mkdir -p $state
log=$state/log
# `runner start` shows the console of a machine that never comes online.
exec > >(tee -a $log /dev/console >/dev/null) 2>&1

# The runner says so on its output, and leaves a log for each job.
has_job() {
  grep -qs 'Running job: ' $state/runner.log || compgen -G "$state/runner/_diag/Worker_*" >/dev/null
}

# Until the runner starts, the wait for a job counts from when `runner start` gives up.
echo $((give_up + idle)) >$state/idle-until
while sleep 1; do
  now=$(date +%s)
  ((now < deadline)) || end "its deadline has passed"
  has_job || ((now < $(<$state/idle-until))) || end "no job came"
done &

export HOME=/root
if [[ $startup ]]; then
  echo "bench-action: running the start-up script"
  printf '%s\n' "$startup" >$state/startup
  bash -e -o pipefail $state/startup </dev/null || end "the start-up script failed with status $?"
fi

if [[ ! $folder ]]; then
  folder=/opt/actions-runner
  for place in /opt/actions-runner /actions-runner /home/*/actions-runner /home/runner; do
    [[ -x $place/run.sh && -d $place/bin ]] && folder=$place && break
  done
fi
# Without ICU, the runner starts only in this mode.
[[ $(ldconfig -p) == *libicu* ]] || export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1

case $(uname -m) in
  x86_64) build=("${x64[@]}") ;;
  aarch64) build=("${arm64[@]}") ;;
esac
# A just-in-time runner does not update itself, and GitHub refuses one that is 30 days behind.
if [[ ${build[0]} != *-$("$folder/bin/Runner.Listener" --version 2>/dev/null).tar.gz ]]; then
  echo "bench-action: installing ${build[0]}"
  if curl -fsSL --retry 5 --retry-connrefused --connect-timeout 20 ${build[2]:+-H "Authorization: Bearer ${build[2]}"} \
    -o $state/runner.tgz "${build[0]}"; then
    # GitHub need not give a checksum.
    [[ ! ${build[1]} ]] || sha256sum -c <<<"${build[1]}  $state/runner.tgz" || end "the runner's checksum is wrong"
    rm -rf "${folder:?}"/{bin,externals}
    mkdir -p "$folder"
    tar -xzf $state/runner.tgz -C "$folder" --no-same-owner
  else
    [[ -x $folder/run.sh ]] || end "the runner could not be downloaded"
    echo "bench-action: using the image's runner, which may be too old"
  fi
fi
cd "$folder"
rm -f _diag/Worker_*
ln -sfn "$folder" $state/runner
[[ $user == root ]] || chown -R "$user" .

# No job is queued until the run's other machines are online too.
now=$(date +%s)
echo $(((now > others_give_up ? now : others_give_up) + idle)) >$state/idle-next
mv $state/idle-next $state/idle-until

echo "bench-action: starting the runner"
# Its output goes to a file, as a pipe would stay open for whatever the job leaves behind.
: >$state/runner.log
tail -n +1 -f $state/runner.log &
RUNNER_ALLOW_RUNASROOT=1 runuser -u "$user" -- ./run.sh --jitconfig "$jit" </dev/null >>$state/runner.log 2>&1 || true
sleep 2
end "the runner has finished"
