# shellcheck shell=bash disable=SC2034,SC2154
# Functions for the machine that restores stacked etcd before `kubeadm init`. They come through the storage, together
# with restore-snapshot.sh, and start-restore.sh has run before them.
shopt -s nullglob

mounted=$root/run/quorate-etcd-image
manifest=$root/etc/kubernetes/manifests/etcd.yaml
work=$secrets

clean_up() {
  ctr -n k8s.io images unmount --rm "$mounted" &>/dev/null || true
  rm -rf "$work"
  remove_secrets
}
trap clean_up EXIT

# Prints the name under which containerd has an image. It may have put a registry before it, or dropped a tag.
stored_image() {
  local name
  for name in $(ctr -n k8s.io images ls -q); do
    [[ $name != *"${1##*@}" ]] || { echo "$name" && return; }
  done
  return 1
}

# Takes kubeadm's configuration file.
restore_stacked() {
  local pod image stored
  command -v ctr >/dev/null || fail "this image has no ctr, which a restore needs to run the tools in etcd's image"
  [[ ! -e $manifest ]] || fail 'this machine already runs etcd'

  # Only kubeadm knows the member's name, address and image. No kubelet runs yet, so the manifest starts nothing.
  kubeadm init phase etcd local --config "$1" || fail 'kubeadm could not describe the etcd member'
  pod=$(<"$manifest")
  rm "$manifest"
  flag() { sed -n "s/^ *- --$1=//p" <<<"$pod" | tail -1; }
  NAME=$(flag name) DATA_DIR=$(flag data-dir) WAL_DIR=$(flag wal-dir)
  data=$root$DATA_DIR wal=$root${WAL_DIR:-$DATA_DIR/member/wal}
  work=$data/.restore
  image=$(awk '/^ *(- )?image: / { print $NF; exit }' <<<"$pod")
  VERSION="in $image"

  # With Ignition, nothing makes this script wait for containerd.
  for _ in {1..30}; do
    if ctr -n k8s.io images ls -q &>/dev/null; then break; else sleep 2; fi
  done
  # etcd's programs are linked statically, so they run straight from the image's files.
  stored_image "$image" >/dev/null || kubeadm config images pull --config "$1" || true
  stored=$(stored_image "$image") || fail "could not pull etcd's image $image"
  mkdir -p "$mounted"
  ctr -n k8s.io images mount "$stored" "$mounted" >/dev/null || fail "could not mount etcd's image $image"
  restore_snapshot "$mounted/usr/local/bin" "$(flag initial-advertise-peer-urls)"
  # restore-trial.sh is there only while the old machines serve.
  if declare -F await_start >/dev/null; then await_start; fi
}
