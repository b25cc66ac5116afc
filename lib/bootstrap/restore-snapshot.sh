# shellcheck shell=bash disable=SC2153,SC2154
# Restores a backup, on an etcd machine or a control-plane machine. It comes through the storage, and
# etcd-machine/restore.sh, which fetches it, defines `download`, `require_hash` and `decrypt`.

open_file() {
  if [[ -e $secrets/passphrase ]]; then decrypt passphrase; else cat; fi <"$work/file"
}

# Runs a command that unpacks $work/file to $work/db.
unpack_with() {
  "$@" 2>"$work/errors" || fail "could not unpack the backup: $(grep -m1 . "$work/errors")"
  rm -f "$work/file" "$work/parts"
}

# With -f, gzip passes on what is not compressed, such as a snapshot of format 1.
one_core() {
  open_file | gzip -dcf >"$work/db"
}

# dd only moves the position at which gzip then writes its part.
every_core() {
  # shellcheck disable=SC2016
  local unpack='{ dd bs=1 seek="$3" conv=notrunc </dev/null 2>/dev/null &&
    tail -c "+$(($1 + 1))" "$0/parts" 2>/dev/null | head -c "$2" | gzip -dc; } 1<>"$0/db"'
  open_file >"$work/parts" && xargs -n 3 -P "$(nproc)" bash -c "$unpack" "$work" <<<"$PARTS"
}

# Takes the name of a download, and the SHA-256 of its content. It leaves that content in $work/db.
fetch() {
  download "$1" "$work/file" 'the backup'
  unpack_with one_core
  require_hash "$work/db" "$2" 'the backup'
}

fetch_in_parts() {
  download snapshot "$work/file" 'the backup'
  require_hash "$work/file" "$STORED_SHA256" 'the backup'
  unpack_with every_core
}

# Takes the directory of etcd's programs, and the member's peer URL.
restore_snapshot() {
  local bin=$1 peer=$2 tool=$1/etcdutl help bump=() check
  [[ -x $tool ]] || tool=$bin/etcdctl
  help=$("$tool" snapshot restore --help 2>&1) || true
  [[ $help == *--initial-cluster-token* ]] || fail "this image has no etcdutl $VERSION, which a restore needs"
  if ((BUMP > 0)) && [[ $help == *--bump-revision* ]]; then bump=("--bump-revision=$BUMP" --mark-compacted); fi
  [[ ! -e $data/member ]] || fail "$DATA_DIR already holds the data of another member"

  # The tools want a directory that doesn't exist, and the data directory may be a mount point.
  rm -rf "$work"
  mkdir -p "$work"
  if [[ -n $PARTS ]]; then fetch_in_parts; else fetch snapshot "$SNAPSHOT_SHA256"; fi
  # The tool would check the snapshot's hash before it goes on. This checks it meanwhile, on another core.
  require_hash "$work/db" "$SNAPSHOT_SHA256" 'the unpacked backup' &
  check=$!
  "$tool" snapshot restore "$work/db" --skip-hash-check --data-dir="$work/data" --name="$NAME" \
    --initial-cluster="$NAME=$peer" --initial-advertise-peer-urls="$peer" --initial-cluster-token="$TOKEN" \
    "${bump[@]}" >"$work/errors" 2>&1 || fail "could not restore the backup: $(tail -1 "$work/errors")"
  wait "$check" || exit
  if [[ -n $REPLAY_SHA256 ]]; then
    fetch replay "$REPLAY_SHA256"
    bash "$work/db" "$bin/etcd" "$work/data" 2>"$work/errors" || fail "could not replay: $(tail -1 "$work/errors")"
  fi

  mv "$work/data/member" "$data/"
  if [[ -n $WAL_DIR && ! $wal -ef $data/member/wal ]]; then
    { mkdir -p "$wal" && mv "$data"/member/wal/*.wal "$wal/"; } || fail "could not fill $WAL_DIR"
    rm -r "$data/member/wal"
    sync -f "$wal"
  fi
  rm -rf "$work"
  sync -f "$data"
}
