# shellcheck shell=bash disable=SC2034
# The start of the script that restores stacked etcd before `kubeadm init`. It is followed by the settings,
# etcd-machine/restore.sh, which fetches the rest, and a call of `restore_stacked`.
set -euo pipefail
umask 077

# The root is empty on a real machine. In the sandbox it is the machine's directory.
root=${QUORATE_ROOT:-}
secrets=$root/run/quorate

# The script itself holds a signed URL and a key, and Ignition writes it to the disk.
remove_secrets() {
  rm -rf "$secrets"
  shred -u "$0" "$0.gz" 2>/dev/null || rm -f "$0" "$0.gz"
}
trap remove_secrets EXIT
mkdir -p "$secrets"

fail() {
  echo "quorate: $*" >&2
  exit 1
}
