#!/bin/bash
# Usage: build-image.sh machine|containers DIR
# Makes one part of the image from Debian 13's packages. Run it in mount and PID namespaces of its own, so that what
# mmdebstrap mounts never shows on the host. mmdebstrap starts no service of a package that it installs.
set -euo pipefail
umask 022
cd "$2"

debian() {
  local directory=$1
  shift
  mmdebstrap --quiet --aptopt='Acquire::Retries "3"' "$@" trixie "$directory"
}

# `root` is the root file system of every machine.
machine() {
  local packages=(
    systemd systemd-sysv dbus udev cloud-init python3-jsonschema iproute2 procps sudo openssl curl ca-certificates
    containerd containernetworking-plugins iptables conntrack ignition
  )
  debian root --variant=minbase --include="${packages[*]}" --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*'
  # These come from the host, or let cloud-init ask a cloud's metadata service.
  rm -f root/etc/{hostname,resolv.conf,cloud/cloud.cfg.d/90_dpkg.cfg} root/var/lib/dbus/machine-id
  : >root/etc/machine-id
  # A guest has no uplink, block device or terminal, and may not mount the kernel's own file systems.
  for unit in {apt-daily,apt-daily-upgrade,fstrim,e2scrub_all}.timer {e2scrub_reap,console-getty,getty-static}.service \
    sys-kernel-{config,debug,tracing}.mount dev-hugepages.mount; do
    ln -sfn /dev/null "root/etc/systemd/system/$unit"
  done
}

# `layer.tar` is the lowest layer of every container image, and `etcd/VERSION` holds Debian's etcd.
containers() {
  local version applet
  debian layer --variant=extract --include=base-files,busybox,catatonit,iptables,etcd-server,etcd-client
  version=$(chroot layer /usr/bin/etcd --version | awk '/^etcd Version:/ { print $3 }')
  mkdir -p "etcd/$version"
  mv layer/usr/bin/etcd* "etcd/$version/"
  rm -r layer/usr/share
  for applet in $(chroot layer /usr/bin/busybox --list); do
    [[ -e layer/usr/bin/$applet ]] || ln -sf busybox "layer/usr/bin/$applet"
  done
  for applet in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "layer/usr/sbin/$applet"; done
  tar -cf layer.tar -C layer .
  rm -r layer
}

"$1"
