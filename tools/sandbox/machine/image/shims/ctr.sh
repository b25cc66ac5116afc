#!/bin/bash
# Knows one image, etcd's, once the sandbox's kubeadm has pulled it. The file has its name and its programs' directory.
pulled=$QUORATE_ROOT/var/lib/containerd/etcd-image
image='' programs=''
[[ ! -e $pulled ]] || { read -r image && read -r programs; } <"$pulled"
case "$*" in
'-n k8s.io images ls -q') echo "$image" ;;
"-n k8s.io images mount $image "*) mkdir -p "$6/usr/local" && ln -s "$programs" "$6/usr/local/bin" ;;
'-n k8s.io images unmount --rm '*) rm "$6/usr/local/bin" ;;
*) echo "ctr: the sandbox's ctr can only list, mount and unmount etcd's image" >&2 && exit 1 ;;
esac
