#!/bin/bash
# Usage: init.sh FIRST_ID
# The first process of a guest. It makes /mnt the root, and then becomes systemd.
set -euo pipefail
exec 3<&- 4<&-

refuse() {
  echo "systemd was not started, because $1." >&2
  exit 1
}
(($$ == 1)) || refuse 'the guest has no PID namespace'
read -r _ outside _ </proc/self/uid_map
((outside == $1 && outside > 0)) || refuse "the guest's root is not an unprivileged user of the host"
[[ $(ip -o link | awk -F '[: @]+' '$2 ~ /^(eth|en|br)/ { print $2 }') == eth0 && -z $(ip -o address) ]] ||
  refuse 'the guest has no network namespace of its own'
grep -qxF 'datasource_list: [NoCloud]' /mnt/etc/cloud/cloud.cfg.d/99-sandbox.cfg ||
  refuse 'cloud-init is not limited to NoCloud'

# A mount that came from the parent namespace is locked, and can't become the root.
mount --rbind /mnt /mnt
cd /mnt
mount -t proc proc proc
# A read-only /sys tells systemd that there is no udev. Only the mount is read-only, or privileged Pods can't start.
mount -t sysfs sysfs sys
mount -o remount,bind,ro sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs dev
touch dev/{null,zero,full,random,urandom,tty,console} var/log/console.log
for device in null zero full random urandom tty; do mount --bind "/dev/$device" "dev/$device"; done
mount --bind var/log/console.log dev/console
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx
pivot_root . mnt
cd /
hash -r
umount --lazy /mnt
[[ ! -d /var/lib/sandbox ]] || bash /usr/local/lib/sandbox/ignition.sh
mount --make-rshared /
exec env -i container=lxc /lib/systemd/systemd </dev/null >/dev/null 2>&1
