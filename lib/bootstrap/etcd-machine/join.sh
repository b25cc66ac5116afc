# shellcheck shell=bash disable=SC2153,SC2154
# start.sh sources this on a machine that joins a cluster and has no data yet.

# Sets `address` and `cluster` if the member list has a learner that waits for this machine.
find_learner() {
  local - members id status name peers learner peer own
  # A URL with an IPv6 address looks like a file pattern.
  set -f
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
  until find_learner; do
    # If someone has mounted or reattached the data disk meanwhile, exit, so that systemd restarts etcd on that data.
    ! has_data || fail "$DATA_DIR has data now: starting again"
    if ((SECONDS >= report)); then
      echo "Waiting to be added as a learner. $(tail -n 1 "$etc/join-error")"
      report=$((SECONDS + 60))
    fi
    if ((SECONDS < 30)); then sleep 0.25; elif ((SECONDS < 300)); then sleep 1; else sleep 5; fi
  done
}

wait_for_learner
