# shellcheck shell=bash disable=SC2034
# What setup.sh and start.sh share. Names in capitals come from settings.sh.
set -euo pipefail
shopt -s nullglob
umask 077

# Empty on a real machine. In the sandbox, the machine's directory.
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

# The lasting addresses of one scope (global or host), IPv4 first. Further arguments go to `ip addr show`.
addresses() {
  ip -o addr show up scope "$@" | awk '
    / (tentative|temporary|dadfailed)/ { next }
    { sub("/.*", "", $4) }
    $3 == "inet" { print $4 }
    $3 == "inet6" { later = later $4 "\n" }
    END { printf "%s", later }'
}

url() {
  if [[ $1 == *:* ]]; then echo "https://[$1]:$2"; else echo "https://$1:$2"; fi
}

# The first address of the interface with the default route, else the first of all.
main_address() {
  local device
  device=$({ ip -4 route show default; ip -6 route show default || true; } |
    awk '!seen && sub(/.* dev /, "") { print $1; seen = 1 }')
  { [[ -z $device ]] || addresses global dev "$device"; addresses global; } | awk 'NR == 1'
}

# The log is what counts: a start that failed early leaves an empty database behind.
has_data() {
  local logs=("$wal"/*.wal)
  [[ -n ${logs[*]-} ]]
}

# Takes a mount point and the seconds to wait. systemd gives up on a device that is late, so it is asked again and again.
# That is also why the unit has no RequiresMountsFor: after one such failure, nothing would ever start etcd.
await_mount() {
  local deadline=$((SECONDS + $2))
  until mountpoint "$1" &>/dev/null; do
    ((SECONDS < deadline)) || return 1
    systemctl start --no-block "$(realpath -m "$1")" &>/dev/null || true
    sleep 1
  done
}
