# shellcheck shell=bash disable=SC2034,SC2153,SC2154
# start.sh sources this on a machine that joins a cluster and has no data yet.

# Sets `address` and `cluster` if the member list has a learner that waits for this machine.
find_learner() {
  local - members id status name peers learner peer own
  # A URL with an IPv6 address looks like a file pattern.
  set -f
  members=$(ask_voters member list 2>"$etc/join-error") || return 1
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

# Peers accept only the machine's own certificate, which etcd-certificate.service fetches.
while [[ -d $pki/boot ]]; do
  pause "Waiting for this machine's certificate: see journalctl -u etcd-certificate." /dev/null
done
next_report=0
until find_learner; do
  # If someone has mounted or reattached the data disk meanwhile, exit, so that systemd restarts etcd on that data.
  ! has_data || fail "$DATA_DIR has data now: starting again"
  pause 'Waiting to be added as a learner.' "$etc/join-error"
done
