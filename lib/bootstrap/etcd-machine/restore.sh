# shellcheck shell=bash disable=SC2153,SC2154
# Restores a backup, on an etcd machine (setup.sh) or a control-plane machine (restore-stacked.sh). Messages leave out
# the URL, which holds a signature.

# Takes the name of a curl configuration in $secrets, and a SHA-256. It leaves the plain file in $work/db.
fetch() {
  local sum trust=() decrypt=(cat)
  [[ ! -e $secrets/storage.crt ]] || trust=(--cacert "$secrets/storage.crt")
  # It goes to a file, because curl can't start again once it has written to a pipe.
  curl -fsSg -K "$secrets/$1" "${trust[@]}" --connect-timeout 20 --speed-limit 1024 --speed-time 60 \
    --max-time 3600 --retry 5 --retry-connrefused --retry-max-time 3600 -o "$work/file" 2>"$work/errors" ||
    fail "could not download the backup: $(grep '^curl: (' "$work/errors" | tail -1)"
  [[ ! -e $secrets/passphrase ]] ||
    decrypt=(openssl enc -d -aes-256-ctr -pbkdf2 -iter 10000 -md sha256 -pass "file:$secrets/passphrase")
  # With -f, gzip passes on what is not compressed, such as a snapshot of format 1.
  sum=$({ "${decrypt[@]}" <"$work/file" | gzip -dcf | tee "$work/db" | openssl dgst -sha256 -r; } 2>"$work/errors") ||
    fail "could not unpack the backup: $(grep -m1 . "$work/errors")"
  rm "$work/file"
  [[ ${sum%% *} == "$2" ]] || fail "the backup has SHA-256 ${sum%% *}, not $2"
}

# Takes the directory of etcd's programs, and the member's peer URL.
restore_snapshot() {
  local bin=$1 peer=$2 tool=$1/etcdutl help bump=()
  [[ -x $tool ]] || tool=$bin/etcdctl
  help=$("$tool" snapshot restore --help 2>&1) || true
  [[ $help == *--initial-cluster-token* ]] || fail "this image has no etcdutl $VERSION, which a restore needs"
  if ((BUMP > 0)) && [[ $help == *--bump-revision* ]]; then bump=("--bump-revision=$BUMP" --mark-compacted); fi
  command -v curl >/dev/null || fail 'this image has no curl'
  [[ ! -e $data/member ]] || fail "$DATA_DIR already holds the data of another member"

  # The tools want a directory that doesn't exist, and the data directory may be a mount point.
  rm -rf "$work"
  mkdir -p "$work"
  fetch download "$SNAPSHOT_SHA256"
  "$tool" snapshot restore "$work/db" --data-dir="$work/data" --name="$NAME" --initial-cluster="$NAME=$peer" \
    --initial-advertise-peer-urls="$peer" --initial-cluster-token="$TOKEN" "${bump[@]}" >"$work/errors" 2>&1 ||
    fail "could not restore the backup: $(tail -1 "$work/errors")"
  # shellcheck source=/dev/null
  [[ ! -e $secrets/replay.sh ]] || . "$secrets/replay.sh"

  mv "$work/data/member" "$data/"
  if [[ -n $WAL_DIR && ! $wal -ef $data/member/wal ]]; then
    { mkdir -p "$wal" && mv "$data"/member/wal/*.wal "$wal/"; } || fail "could not fill $WAL_DIR"
    rm -r "$data/member/wal"
    sync -f "$wal"
  fi
  rm -rf "$work"
  sync -f "$data"
}
