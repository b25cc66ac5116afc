#!/bin/bash
# The unit's command: works out how this member starts, then becomes etcd.
# shellcheck disable=SC2153
# shellcheck source-path=SCRIPTDIR source=common.sh
. "${QUORATE_ROOT:-}/etc/etcd/common.sh"

# Sets `address` and `cluster` if the member list has a learner that waits for this machine.
find_learner() {
  local members id status name peers learner peer own
  # etcdctl asks whichever endpoint connects first. Rotating them keeps one that is cut off from hiding the rest.
  ENDPOINTS=("${ENDPOINTS[@]:1}" "${ENDPOINTS[0]}")
  members=$(
    IFS=,
    "$etc/bin/etcdctl" --endpoints="${ENDPOINTS[*]}" --cacert="$pki/ca.crt" --cert="$pki/client.crt" \
      --key="$pki/client.key" --dial-timeout=2s --command-timeout=3s member list 2>"$etc/join-error"
  ) || return 1
  [[ $members == *unstarted* ]] || return 1
  cluster=
  while IFS='|' read -r id status name peers _ learner; do
    if [[ $status == unstarted && $learner == true ]]; then
      for own in $(addresses global); do
        if [[ $peers == "$(url "$own" 2380)" ]]; then address=$own name=$NAME; fi
      done
    fi
    for peer in ${peers//,/ }; do cluster+=${cluster:+,}${name:-$id}=$peer; done
  done <<<"${members//, /|}"
  [[ -n $address ]]
}

wait_for_learner() {
  local report=0
  # A URL with an IPv6 address looks like a file pattern.
  set -f
  until find_learner; do
    if ((SECONDS >= report)); then
      echo "Waiting to be added as a learner. $(tail -n 1 "$etc/join-error")"
      report=$((SECONDS + 60))
    fi
    if ((SECONDS < 30)); then sleep 0.25; elif ((SECONDS < 300)); then sleep 1; else sleep 5; fi
  done
  set +f
}

address=
cluster=
flags=(--initial-cluster-state=existing)
if has_data; then
  address=$(<"$etc/address")
elif [[ $START == join ]]; then
  wait_for_learner
elif [[ $START == restore ]]; then
  fail "$DATA_DIR is empty, but this machine was to start from a backup: it will not found an empty cluster"
elif [[ -e $etc/address ]]; then
  fail "$DATA_DIR is empty, but this machine has started etcd before: it will not found a second cluster"
else
  address=$(main_address)
  [[ -n $address ]] || fail 'this machine has no address'
  flags=(--initial-cluster-state=new "--initial-cluster-token=$TOKEN")
fi
# This file is also the mark of a first start, so it reaches the disk before etcd runs.
if ! has_data; then
  echo "$address" >"$etc/address"
  sync "$etc/address" "$etc"
fi

peer_url=$(url "$address" 2380)
client_url=$(url "$address" 2379)
# Quorate first reaches a founder at an address that its Machine shows, which may be any of them.
listen=$client_url
for own in $(addresses global; addresses host); do
  [[ $own == "$address" ]] || listen+=,$(url "$own" 2379)
done
[[ -z $WAL_DIR ]] || flags+=("--wal-dir=$root$WAL_DIR")

# Of two values for one flag etcd takes the later, so the user's come first.
exec "$etc/bin/etcd" "${EXTRA_ARGS[@]}" "${flags[@]}" --name="$NAME" --data-dir="$data" --pre-vote=true \
  --initial-cluster="${cluster:-$NAME=$peer_url}" \
  --listen-peer-urls="$peer_url" --initial-advertise-peer-urls="$peer_url" \
  --listen-client-urls="$listen" --advertise-client-urls="$client_url" \
  --client-cert-auth=true --trusted-ca-file="$pki/ca.crt" \
  --cert-file="$pki/server.crt" --key-file="$pki/server.key" \
  --peer-client-cert-auth=true --peer-trusted-ca-file="$pki/ca.crt" \
  --peer-cert-file="$pki/peer.crt" --peer-key-file="$pki/peer.key"
