# shellcheck shell=sh
# Runs a command so that what it leaves in the background can go on printing. The engine closes its output when it ends.
pipe=/dev/shm/$1
shift
if mkfifo "$pipe" 2>/dev/null; then
    # A script that is asked to end still prints as it cleans up.
    (trap '' TERM && { cat; cat >/dev/null; } <"$pipe" 2>/dev/null &)
    exec >"$pipe" 2>&1
    rm -f "$pipe"
fi
exec "$@"
