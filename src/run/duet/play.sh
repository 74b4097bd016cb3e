# shellcheck shell=sh
# Runs a command on its cue, and then keeps its share of the core busy until the pipe of cues is closed.
exec 8>"$1/from-script" 9<"$1/to-script"
shift

echo ready >&8
read -r _ <&9 || exit
"$@" 8>&- 9<&-
code=$?

trap 'exit "$code"' USR1
echo ended >&8
# The pipe also closes if bench-action is killed, so the loop never outlives it.
{
    read -r _ <&9
    kill -USR1 $$
} &
while :; do :; done
