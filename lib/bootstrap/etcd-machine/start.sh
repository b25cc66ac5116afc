# shellcheck shell=bash
# The command of etcd.service. It works out how this member starts, and then executes etcd.
# shellcheck disable=SC2153
# shellcheck source-path=SCRIPTDIR source=common.sh
. "${QUORATE_ROOT:-}/etc/etcd/common.sh"

# Until its disks are mounted, a member that has data looks like one that has none.
while IFS= read -r path; do
  await_mount "$path" 0 || echo "Waiting for $path to be mounted."
  await_mount "$path" 60 || fail "$path is not mounted, and etcd is to keep its data there"
done <"$etc/mounts"

address=
cluster=
flags=(--initial-cluster-state=existing)
if has_data; then
  address=$(<"$etc/address")
elif [[ $START == join ]]; then
  # shellcheck source=join.sh
  . "$etc/join.sh"
elif [[ $START == restore ]]; then
  fail "$DATA_DIR is empty, but this machine must restore a backup: it will not start an empty cluster"
elif [[ -e $etc/address ]]; then
  fail "$DATA_DIR is empty, but this machine ran etcd before: it will not start a second cluster"
else
  address=$(main_address)
  flags=(--initial-cluster-state=new "--initial-cluster-token=$TOKEN")
fi
# This file also records that etcd has been started here, so it is synced before etcd runs.
if ! has_data; then
  echo "$address" >"$etc/address"
  sync "$etc/address" "$etc"
fi

peer_url=$(url "$address" 2380)
client_url=$(url "$address" 2379)
listen=$client_url
for own in $(addresses host); do
  [[ $own == "$address" ]] || listen+=,$(url "$own" 2379)
done
[[ -z $WAL_DIR ]] || flags+=("--wal-dir=$wal")

# When a flag is given twice etcd uses the later value, so the user's flags come first.
exec "$etc/bin/etcd" "${EXTRA_ARGS[@]}" "${flags[@]}" --name="$NAME" --data-dir="$data" --pre-vote=true \
  --initial-cluster="${cluster:-$NAME=$peer_url}" \
  --listen-peer-urls="$peer_url" --initial-advertise-peer-urls="$peer_url" \
  --listen-client-urls="$listen" --advertise-client-urls="$client_url" \
  --client-cert-auth=true --trusted-ca-file="$pki/ca.crt" \
  --cert-file="$pki/server.crt" --key-file="$pki/server.key" \
  --peer-client-cert-auth=true --peer-trusted-ca-file="$pki/ca.crt" \
  --peer-cert-file="$pki/peer.crt" --peer-key-file="$pki/peer.key"
