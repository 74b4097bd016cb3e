# shellcheck shell=sh
# Runs a command, and writes the clock before and after it, and its processor time, to a file.
record=$1
shift

clock() {
    # shellcheck disable=SC3028 # Some shells have it, and it costs no process.
    now=${EPOCHREALTIME:-$(date +%s.%N 2>/dev/null)}
    case $now in
    *[.,][0-9][0-9][0-9]*) ;;
    *) read -r now _ </proc/uptime ;;
    esac
}

before=" $(echo /proc/[0-9]*) "
clock
start=$now
BENCH_RUN=$$-$start "$@"
code=$?
clock
{
    echo "$start $now"
    times
} >"$record"
# What it left in the background would disturb the next run.
trap '' TERM
kill -TERM -$$ 2>/dev/null
# One that left the process group still has the mark. Not every grep sees past a NUL.
for process in /proc/[0-9]*; do
    while IFS= read -r text || [ -n "$text" ]; do
        case $text in *"BENCH_RUN=$$-$start"*) kill -KILL "${process#/proc/}" ;; esac
        text=
    done <"$process/environ"
done 2>/dev/null
# In a container of our own, each new orphan is the command's, however it hides. Killing one orphans its children.
found=$BENCH_OWN_CONTAINER
while [ -n "$found" ]; do
    found=
    for process in /proc/[0-9]*; do
        case $before in *" $process "*) continue ;; esac
        read -r status <"$process/stat" || continue
        case ${status##*) } in [!Z]" 1 "*) kill -KILL "${process#/proc/}" && found=yes ;; esac
    done 2>/dev/null
done
exit "$code"
