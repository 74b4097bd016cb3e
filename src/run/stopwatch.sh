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

clock
start=$now
"$@"
code=$?
clock
{
    echo "$start $now"
    times
} >"$record"
# What it left in the background would disturb the next run.
trap '' TERM
kill -TERM -$$ 2>/dev/null
exit "$code"
