# Runs a pool's worker in a YARN container, and keeps a connection to the pool for as long as it lives.
# Set before this: pool (host/port), secret, ports, folder, path, variables, words and error_bytes.
# $1 is the log folder.

exec 3<>"/dev/tcp/$pool" || { echo "This node must be able to connect to the pool's machine, at $pool." >&2; exit 126; }
[[ -z $folder ]] || cd "$folder" 2>/dev/null

for port in "${ports[@]}"; do
  printf -v in_hex %04X "$port"
  grep -qs ":$in_hex " /proc/net/tcp /proc/net/tcp6 || break
done

# A line from the pool asks for SIGTERM after so many seconds, and the end of the connection is the pool's death.
# YARN makes this shell the leader of a process group, which the worker shares.
(
  trap 'signalled=1' TERM
  while read -r delay <&3 || (($? > 128)); do
    [[ $signalled ]] || sleep "$delay"
    [[ $signalled ]] || kill -TERM -- -$$
  done
  kill -KILL -- -$$
) &
listener=$!
disown
trap : TERM

prepare() { export "${variables[@]}" "TREADLE_PORT=$port" "PATH=${path:+$path:}$PATH"; }
echo "$secret" "$(prepare && type -P -- "${words[0]}" >/dev/null && echo "$port")" >&3
(prepare && exec -- "${words[@]}" 3>&-)
status=$?

tail -c "$error_bytes" "$1/stderr" >&3
kill -KILL "$listener"
exit "$status"
