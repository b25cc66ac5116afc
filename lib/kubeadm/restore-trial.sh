# shellcheck shell=bash disable=SC2154
# For a machine that restores stacked etcd while the old machines still serve. It reports through the storage how that
# went, and waits there for Quorate's word that they are gone.

# Takes the name of a curl configuration in $secrets, and further arguments for curl.
ask_storage() {
  local trust=()
  [[ ! -e $secrets/script.crt ]] || trust=(--cacert "$secrets/script.crt")
  curl -fsSg -K "$secrets/$1" "${trust[@]}" --max-time 20 "${@:2}" 2>"$secrets/errors"
}

report() {
  printf %s "$1" >"$secrets/result"
  ask_storage report -T "$secrets/result" -o /dev/null --retry 3 --retry-connrefused
}

fail() {
  echo "quorate: $*" >&2
  report "failed: $*" || true
  exit 1
}

await_start() {
  until report restored; do
    echo "quorate: could not report to the storage: $(grep '^curl: (' "$secrets/errors" | tail -1)" >&2
    ((SECONDS < WAIT_SECONDS)) || exit 1
    sleep 10
  done
  echo 'quorate: the backup is restored, and etcd starts once the old machines are gone' >&2
  # Only the content counts, because curl takes a redirect for a success.
  until [[ $(ask_storage start) == "$START_WORD" ]]; do
    ((SECONDS < WAIT_SECONDS)) || fail 'Quorate did not tell this machine to start in time'
    sleep 1
  done
}
