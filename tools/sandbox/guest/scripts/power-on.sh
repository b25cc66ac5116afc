#!/bin/bash
# Usage: power-on.sh FIRST_ID OWNER CGROUP BRIDGE LINK MAC [HOST_FILE GUEST_FILE]…
# Runs one guest until it powers off. Start it as root in the machine's directory, in the sandbox's network namespace
# and in a mount namespace of its own, so that every mount ends with it.
set -euo pipefail
first_id=$1 owner=$2 cgroup=$3 bridge=$4 link=$5 mac=$6
shift 6
remove_cgroup=$(dirname "$0")/remove-cgroup.sh

mount -t overlay -o lowerdir=image,upperdir=disk/root,workdir=disk/work overlay disk/mounted
# containerd mounts overlays of its own, whose upper layers can't be on an overlay.
mount --bind disk/containerd disk/mounted/var/lib/containerd
mount --bind disk/kubelet disk/mounted/var/lib/kubelet
mount --bind log disk/mounted/var/log
while (($# > 0)); do
  mount --bind -o ro "$1" "disk/mounted$2"
  shift 2
done

# Starts a process in new user and network namespaces, and gives those an unprivileged root and a network interface.
create_namespaces() {
  # The kernel counts a guest's inotify instances against the user who made its namespace, so each guest has its own.
  local as_owner=(setpriv --reuid="$owner" --regid="$owner" --clear-groups --{inh,ambient}-caps=+sys_admin)
  coproc holder { exec "${as_owner[@]}" unshare --user --net sh -c 'echo; read -r _'; }
  read -r -u "${holder[0]}"
  # shellcheck disable=SC2154 # coproc sets it.
  local pid=$holder_PID
  echo "0 $first_id 65536" >"/proc/$pid/uid_map"
  echo "0 $first_id 65536" >"/proc/$pid/gid_map"
  # The kernel takes a moment to remove the link of an earlier boot.
  ip link delete "$link" 2>/dev/null || true
  ip link add "$link" up master "$bridge" type veth peer name eth0 address "$mac" netns "$pid"
  exec 3<"/proc/$pid/ns/user" 4<"/proc/$pid/ns/net"
  kill "$pid"
  wait "$pid" || true
}

# The guest's root may not enter the sandbox's directory, so it finds its file system at /mnt.
# shellcheck disable=SC2016
enter='mount --rbind disk/mounted /mnt && echo $$ >"$0/cgroup.procs" && exec "$@"'
# These are the exit statuses of a PID namespace whose init has asked for a reboot, and to power off.
rebooting=129 powered_off=130
status=$rebooting
while ((status == rebooting)); do
  create_namespaces
  mkdir "$cgroup"
  chown "$first_id:$first_id" "$cgroup"{,/cgroup.procs,/cgroup.threads,/cgroup.subtree_control}
  status=0
  unshare --mount sh -c "$enter" "$cgroup" nsenter --user=/proc/self/fd/3 --net=/proc/self/fd/4 \
    unshare --pid --fork --kill-child --mount --uts --ipc --cgroup \
    bash /mnt/usr/local/lib/sandbox/init.sh "$first_id" || status=$?
  bash "$remove_cgroup" "$cgroup" </dev/null
done
((status == powered_off)) || exit "$status"
