# shellcheck shell=bash disable=SC2034
# Variables and functions for the other scripts. Names in capitals come from settings.sh.
set -euo pipefail
shopt -s nullglob
umask 077

# The root is empty on a real machine. In the sandbox it is the machine's directory.
root=${QUORATE_ROOT:-}
etc=$root/etc/etcd
pki=$etc/pki
# shellcheck source=/dev/null
. "$etc/settings.sh"
data=$root$DATA_DIR
wal=$root${WAL_DIR:-$DATA_DIR/member/wal}

fail() {
  echo "quorate: $*" >&2
  exit 1
}

# Prints the stable addresses of one scope (global or host), IPv4 first. Further arguments go to `ip addr show`. It
# leaves out the interfaces of container runtimes and the like, whose private addresses lead to no other member.
addresses() {
  ip -o addr show up scope "$@" | awk '
    / (tentative|temporary|dadfailed)/ || $2 ~ /^(docker|podman|cni|virbr|tailscale)/ { next }
    { sub("/.*", "", $4) }
    $3 == "inet" { print $4 }
    $3 == "inet6" { later = later $4 "\n" }
    END { printf "%s", later }'
}

url() {
  if [[ $1 == *:* ]]; then echo "https://[$1]:$2"; else echo "https://$1:$2"; fi
}

# Prints an address from the first entry of NETWORKS that has one. Each entry is a list of CIDRs, within which the
# interface with the default route comes first.
main_address() {
  local device cidrs cidr found
  device=$({ ip -4 route show default; ip -6 route show default || true; } |
    awk '!seen && sub(/.* dev /, "") { print $1; seen = 1 }')
  for cidrs in "${NETWORKS[@]}"; do
    found=$(
      for cidr in $cidrs; do [[ -z $device ]] || addresses global dev "$device" to "$cidr"; done
      for cidr in $cidrs; do addresses global to "$cidr"; done
    ) || true
    [[ -z $found ]] || { awk 'NR == 1' <<<"$found" && return; }
  done
  fail "this machine has no address in ${NETWORKS[-1]}"
}

# Looks for the write-ahead log, because a start that failed early leaves an empty database behind.
has_data() {
  local logs=("$wal"/*.wal)
  [[ -n ${logs[*]-} ]]
}

# Takes a mount point and the seconds to wait. systemd gives up on a device that is late, so this keeps restarting the
# mount. For the same reason the unit has no RequiresMountsFor: after one such failure, nothing would ever start etcd.
await_mount() {
  local deadline=$((SECONDS + $2))
  until mountpoint "$1" &>/dev/null; do
    ((SECONDS < deadline)) || return 1
    systemctl start --no-block "$(realpath -m "$1")" &>/dev/null || true
    sleep 1
  done
}

# Runs etcdctl against the given endpoints, with the certificate that this machine has now. Its commands for roles ignore
# --command-timeout, and would wait for ever.
ask_at() {
  timeout --foreground 4 "$etc/bin/etcdctl" --cacert="$pki/ca.crt" --cert="$pki/client.crt" --key="$pki/client.key" \
    --command-timeout=3s --endpoints="$1" "${@:2}" || { (($? != 124)) || echo "No answer from $1." >&2; return 1; }
}

# etcdctl asks whichever endpoint connects first. Shuffling them keeps one that is cut off from hiding the rest.
ask_voters() {
  [[ $START == join ]] && ask_at "$(shuf -e "${ENDPOINTS[@]}" | paste -sd,)" "$@"
}

# Sleeps between two tries, for longer as time passes. Once a minute it prints a message and the end of a file of errors.
pause() {
  if ((SECONDS >= ${next_report:-0})); then
    echo "$1 $(tail -n 2 "$2" 2>/dev/null | paste -sd' ')"
    next_report=$((SECONDS + 60))
  fi
  if ((SECONDS < 30)); then sleep 0.2; elif ((SECONDS < 300)); then sleep 1; else sleep 5; fi
}

has_expired() {
  ! SSL_CERT_FILE=/dev/null openssl x509 -in "$1" -noout -checkend 0 >/dev/null
}

require_boot_certificate() {
  ! has_expired "$1" || fail "this machine's boot certificate expired on $(openssl x509 -in "$1" -noout -enddate |
    cut -d= -f2), and it is now $(date -u). Unless this clock is wrong, the machine has to be replaced"
}
