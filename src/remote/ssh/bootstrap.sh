# shellcheck shell=sh
# Starts our agent on the far side: sh -c SCRIPT sh PLATFORM HASH SIZE
# It is sent as one line without its comments. Any login shell must pass it on, so it has no single quote or
# backslash, and a space follows each exclamation mark.
cache="${XDG_CACHE_HOME:-$HOME/.cache}/bench-action/ssh";
program="$cache/programs/$2";
platform="$(uname -s)-$(uname -m)";
(umask 077 && mkdir -p "$cache/programs") || exit;
if [ "$platform" = "$1" ]; then
  [ -f "$program" ] || {
    part="$program.$$";
    exec 3<&0;
    head -c "$3" <&3 >"$part" &
    reader=$! ;
    echo "<bench-action>send";
    # A connection that has gone silent would leave the reader waiting for ever.
    (before=; while sleep 20; do now=$(wc -c <"$part") || exit; [ "$now" = "$before" ] && break; before=$now; done; kill "$reader") >/dev/null 2>&1 3<&- &
    wait "$reader";
    exec 3<&-;
    [ "$(($(wc -c <"$part")))" = "$3" ] || { rm "$part"; exit 1; };
    chmod 700 "$part" && mv "$part" "$program" || exit;
  };
  touch "$program";
fi;
for it in "$program" bench-action "$HOME/.local/bin/bench-action" "$HOME/.cargo/bin/bench-action"; do
  "$it" --version >/dev/null 2>&1 && exec "$it" internal ssh-agent "$cache";
done;
echo "<bench-action>missing $platform";
