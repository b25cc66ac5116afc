# shellcheck shell=bash disable=SC2154
# Fetches and runs the script that Quorate has left in the storage for this machine, which defines `restore_snapshot`.
# Control-plane machines use it too. Messages leave out URLs, which hold signatures.

# Takes the name of a curl configuration in $secrets, a file to write, and what to call it in a message. It writes to a
# file, because curl can't start again once it has written to a pipe.
download() {
  local trust=()
  [[ ! -e $secrets/$1.crt ]] || trust=(--cacert "$secrets/$1.crt")
  curl -fsSg -K "$secrets/$1" "${trust[@]}" --connect-timeout 20 --speed-limit 1024 --speed-time 60 \
    --max-time 3600 --retry 5 --retry-connrefused --retry-max-time 3600 -o "$2" 2>"$secrets/errors" ||
    fail "could not download $3: $(grep '^curl: (' "$secrets/errors" | tail -1)"
}

# Takes a file, its SHA-256, and what to call it in a message.
require_hash() {
  local sum
  sum=$(openssl dgst -sha256 -r <"$1")
  [[ ${sum%% *} == "$2" ]] || fail "$3 has SHA-256 ${sum%% *}, not $2"
}

# Takes the name of a passphrase in $secrets.
decrypt() {
  openssl enc -d -aes-256-ctr -pbkdf2 -iter 10000 -md sha256 -pass "file:$secrets/$1"
}

command -v curl >/dev/null || fail 'this image has no curl'
download script "$secrets/script.enc" 'the restore script'
require_hash "$secrets/script.enc" "$SCRIPT_SHA256" 'the restore script'
decrypt script.key <"$secrets/script.enc" | gzip -dc >"$secrets/script.sh" || fail 'could not open the restore script'
# shellcheck source=/dev/null
. "$secrets/script.sh"
