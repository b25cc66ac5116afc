# shellcheck shell=bash
# The forwarder, a service on each control-plane machine. It leads the API server's stable ports to etcd's voters, with
# NAT rules, so no byte passes through it and they keep working while it restarts. lib/etcd/member-list.ts describes the
# list that it follows, and names in capitals come from etcd-forwarder.ts.
#
# `forwarder.sh CA CERT KEY` sets up the rules and installs the service, which runs it without arguments.
# A member is written as `address:port` throughout.
set -fo pipefail
export LC_ALL=C
root=${QUORATE_ROOT:-}
home=$root$DIRECTORY
# This file has each port's member. It exists only while all of each port's connections lead to that member.
state=$root/run/etcd-forwarder
declare -A address failures

# Replaces a file in one step that a power cut can't tear.
save() {
  echo "$2" >"$home/new" && sync "$home/new" && mv "$home/new" "$home/$1" && sync "$home"
}

# Succeeds if the first argument is among the others.
among() {
  [[ $1 && " ${*:2} " == *" $1 "* ]]
}

# Sets `member` from a URL, or fails. A name keeps its last address while DNS is down.
resolve() {
  [[ $1 =~ ^https://([a-z0-9][a-z0-9.-]*):([1-9][0-9]{0,4})$ ]] || return
  local host=${BASH_REMATCH[1]} port=${BASH_REMATCH[2]} byte='(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])' ip
  ip=$host
  [[ $ip =~ ^($byte\.){3}$byte$ ]] || read -r ip _ < <(timeout 2 getent ahostsv4 "$host") || ip=${address[$host]}
  address[$host]=$ip member=$ip:$port
  [[ $ip ]] && ((port < 65536))
}

# Reads `list`, the paths of the client certificate, and the API's port. A manifest has what the API server really uses.
load() {
  voters=() routes=()
  while read -r kind value port; do
    case $kind in
      number) number=$((10#$value)) ;;
      cluster) cluster=$value ;;
      voter) resolve "$value" && voters+=("$member") ;;
      route) ((10#$port >= FIRST_ROUTE && 10#$port <= LAST_ROUTE)) && resolve "$value" && routes[port]=$member ;;
    esac
  done <<<"$list"
  while IFS='=' read -r flag value; do
    case $flag in
      *'- --etcd-cafile') ca=$value ;;
      *'- --etcd-certfile') cert=$value ;;
      *'- --etcd-keyfile') key=$value ;;
      *'- --secure-port') api_port=$value ;;
    esac
  done 2>/dev/null <"$root/etc/kubernetes/manifests/kube-apiserver.yaml"
}

# Takes a port, a path and a request for etcd's HTTP gateway. It verifies the member for 127.0.0.1, as the API server
# does. curl reads the files anew each time, so renewals and new CAs need no restart. etcd logs a warning for each
# request that has an Accept header.
call() {
  curl -fsSm2 -H Accept: --noproxy '*' --cacert "$root$ca" --cert "$root$cert" --key "$root$key" "https://127.0.0.1:$1/v3/$2" -d "${@:3}" 2>&1
}

# Succeeds if an answer is from this etcd. If the list names no cluster, the first answer settles it for good.
is_ours() {
  [[ $1 =~ \"cluster_id\":\ *\"([0-9]+) ]] || return
  [[ $cluster ]] || { save cluster "${BASH_REMATCH[1]}" && cluster=${BASH_REMATCH[1]}; }
  [[ $cluster == "${BASH_REMATCH[1]}" ]]
}

# Asks all voters at once for a linearizable read, which needs a quorum. A voter is usable from its first success until it
# has failed twice in a row. Failures count only while another voter passes, since an election makes all of them fail.
probe() {
  local failed=() passed=
  while read -r member answer; do
    if is_ours "$answer"; then
      failures[$member]=0 passed=1
    else
      failed+=("$member")
      [[ ${reported[*]} == *"$member"* ]] || echo "$member does not serve cluster $cluster: $answer"
    fi
  done < <(for member in "${voters[@]}"; do
    { answer=$(call 443 kv/range '{"key":"AA=="}' --connect-to "::$member"); echo "$member ${answer//$'\n'/ }"; } &
  done; wait)
  reported=("${failed[@]}") usable=()
  for member in "${voters[@]}"; do
    [[ $passed ]] && among "$member" "${failed[@]}" && failures[$member]=$((${failures[$member]:-2} + 1))
    ((${failures[$member]:-2} < 2)) && usable+=("$member")
  done
}

# Chooses each port's member. A move closes connections, so a port keeps a usable member, unless all ports have the same.
# With no usable voter, only a port that leads nowhere gets a member, because kubeadm asks each.
choose() {
  local before=("${target[@]}") old best least count
  for port in "${PORTS[@]}"; do
    old=${target[port]} best='' least=9
    if among "$old" "${usable[@]}"; then
      [[ ${before[*]} == "$old $old $old" ]] || continue
      best=$old
    elif [[ $old && ! ${usable[*]} ]]; then
      continue
    fi
    # Take the member that the fewest other ports have. The present one wins a tie.
    for member in $best "${usable[@]:-${voters[@]}}"; do
      count=0
      for other in "${PORTS[@]}"; do [[ $other != "$port" && ${target[other]} == "$member" ]] && ((count++)); done
      ((count < least)) && best=$member least=$count
    done
    [[ $best == "$old" ]] && continue
    echo "Port $port now leads to $best."
    rm -f "$state"
    [[ $stale ]] || gently=1
    target[port]=$best stale+=" or dport = :$port"
    # Nothing is gained by waiting for requests to a member that has failed.
    ((${failures[${old:-none}]:-0} < 2)) || gently=
  done
}

# Prints the commands that put a rule in a built-in chain if it is missing, or first again if the ports have failed.
ensure() {
  local rule="$2 -m comment --comment quorate $3" delete=
  # shellcheck disable=SC2086
  iptables -w 5 -t "$1" -C $rule 2>/dev/null && delete="-D $rule"
  [[ $delete && ! $broken ]] || printf '%s\n' "*$1" ${delete:+"$delete"} "-I $rule" COMMIT
}

# Sets the rules if they have changed, if the ports have failed, and once a minute, since a firewall may flush them.
apply() {
  local rules=
  for port in "${!target[@]}" "${!routes[@]}"; do
    rules+="-A QUORATE-ETCD -p tcp --dport $port -j DNAT --to-destination ${target[port]:-${routes[port]}}"$'\n'
  done
  [[ $rules == "$applied" && ! $broken ]] && ((round % 40)) && return
  applied=
  # The kernel sends packets from 127.0.0.1 to another host only with route_localnet. That would also let neighbors
  # reach this machine's loopback services, so their packets are dropped first.
  iptables-restore -w 5 --noflush <<<"*nat
:QUORATE-ETCD - [0:0]
${rules}COMMIT
*mangle
:QUORATE-HOLD - [0:0]
COMMIT
$(
    for end in s d; do ensure mangle PREROUTING "-$end 127.0.0.0/8 ! -i lo -j DROP"; done
    ensure mangle INPUT '-j QUORATE-HOLD'
    ensure nat POSTROUTING '-s 127.0.0.1 ! -o lo -j MASQUERADE'
    ensure nat OUTPUT '-d 127.0.0.1 -j QUORATE-ETCD'
  )" && sysctl -qw net.ipv4.conf.all.route_localnet=1 && applied=$rules
}

# Takes an option, and connections as terms of a filter that each start with `or`.
sockets() {
  ss -HOtn "$1" state established state syn-sent "dst 127.0.0.1 and (${2# or} )"
}

# Narrows `stale` to the connections that exist now, so that it leaves out any that are opened later.
find_stale() {
  local found
  found=$(sockets -4 "$stale" | sed -nE 's/^[^:]*:([0-9]+) +[^:]*:([0-9]+).*/ or ( sport = :\1 and dport = :\2 )/p' | tr -d '\n') &&
    stale=$found
}

# Lets requests reach the API server again. If that fails, the next `apply` does it.
release() {
  iptables -w 5 -t mangle -F QUORATE-HOLD || applied=
}

# Closes the connections from before a move, and succeeds once none is left. A write fails if its connection is closed
# under it. So the API server first gets no new requests for a moment, in which it finishes those that it has. Their
# packets are dropped, and TCP sends them again after about 0.2, 0.6 and 1.4 s.
close_stale() {
  [[ ! $stale ]] || find_stale || return
  if [[ $stale ]]; then
    [[ $gently ]] && iptables -w 5 -t mangle -A QUORATE-HOLD -p tcp --dport "${api_port:-6443}" --tcp-flags PSH PSH -j DROP &&
      sleep .7
    sockets --kill "$stale" >/dev/null
    release
    gently=
    find_stale || return
  fi
  if [[ $stale ]]; then
    echo "Can't close the connections to a former member. Does the kernel have CONFIG_INET_DIAG_DESTROY?"
    return 1
  fi
  [[ -f $state ]] || echo "${target[*]}" >"$state"
}

# Reads the messages through one of the ports, which also tests the rules. It succeeds if it has taken a newer list.
# Any client of etcd can write a message, so nothing in one is used before its form is checked.
read_messages() {
  local newest='' pattern text
  port=${PORTS[round % 3]} broken=1
  roles=$(call "$port" auth/role/list {}) && is_ours "$roles" || return
  broken=
  for role in ${roles//\"/ }; do
    [[ $role == quorate/members/* && $role =~ s/([1-9][0-9]{0,14})/(.+) && ${BASH_REMATCH[1]} -gt $number ]] || continue
    set -- "${BASH_REMATCH[@]}"
    text=$(base64 -d <<<"$3" 2>/dev/null | tr -d '\0')
    pattern="^number $2"$'\n'"cluster $cluster"$'(\nvoter [!-~]+)+(\nroute [!-~]+ [0-9]{4})*$'
    [[ $text =~ $pattern && $(base64 -w0 <<<"$text") == "$3" ]] && newest=$text number=$2
  done
  [[ $newest ]] && save members "$newest" && list=$newest && echo "Took list $number."
}

# Tells Quorate that this machine uses only the list's voters. Its Node's name is in the kubelet's client certificate.
acknowledge() {
  for member in "${target[@]}"; do among "$member" "${voters[@]}" || return; done
  [[ $node ]] || node=$(openssl x509 -noout -subject -in "$root/var/lib/kubelet/pki/kubelet-client-current.pem" 2>/dev/null |
    sed -nE 's/.*system:node:([a-z0-9.-]+).*/\1/p')
  role=\"quorate/acknowledged/$node/$(base64 -w0 <<<"$list")\"
  [[ ! $node || $roles == *"$role"* ]] || call "$port" auth/role/add "{\"name\":$role}" >/dev/null
}

follow() {
  load
  [[ ${voters[*]} ]] || echo "No voter in $DIRECTORY/members has an IPv4 address."
  probe
  choose
  [[ ${target[*]} ]] && apply && close_stale
}

# This also fixes each program's path, so that no other one on PATH takes the place of one that is deleted.
hash curl iptables iptables-restore openssl ss sysctl || exit
list=$(<"$home/members") || exit
[[ -f $home/cluster ]] && cluster=$(<"$home/cluster")
if [[ -f $state ]]; then
  for port in "${PORTS[@]}"; do
    read -rd ' ' member
    [[ $member ]] && target[port]=$member failures[$member]=0
  done <"$state"
fi

if (($#)); then
  ca=$1 cert=$2 key=$3
  mkdir -p "$root"/{run,etc/systemd/system} && save paths "$(declare -p ca cert key)" &&
    echo "$UNIT" >"$root/etc/systemd/system/etcd-forwarder.service" || exit
  # A script that runs again at a later boot finds the service running, and only one process may set the rules.
  systemctl stop etcd-forwarder 2>/dev/null
  # A list without a cluster ID may name a member that is still booting, and kubeadm fails if etcd does not answer.
  until follow; [[ $cluster ]] || ((SECONDS > 600)); do sleep 1.5; done
  exec systemctl enable --now etcd-forwarder
fi

# shellcheck source=/dev/null
. "$home/paths"
trap release EXIT
for ((round = 0; ; round++)); do
  follow
  followed=$?
  read_messages && continue
  [[ $followed == 0 && ! $broken ]] && acknowledge
  sleep 1.5
done
