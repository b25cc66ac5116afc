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

# The log is what counts: a start that failed early leaves an empty database behind.
has_data() {
  local logs=("$data"/member/wal/*.wal)
  [[ -z $WAL_DIR ]] || logs=("$root$WAL_DIR"/*.wal)
  [[ -n ${logs[*]-} ]]
}
