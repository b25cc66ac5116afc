#!/bin/bash
# Usage: operator-image.sh REPOSITORY DEBIAN_TAR NODE_PREFIX REDIS_PREFIX WORK LAYOUT
# Builds deploy/Dockerfile, and an image for Redis, into an OCI layout. Run it in mount and PID namespaces of its own.
set -euo pipefail
umask 022
repository=$1 debian=$2 node=$3 redis=$4 work=$5 layout=$6

if [[ ! -e $debian ]]; then
  mmdebstrap --quiet --variant=apt --format=tar --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' \
    bookworm "$debian.partial"
  mv "$debian.partial" "$debian"
fi

# buildah keeps a cache in /var/lib/containers, wherever its storage is.
mkdir "$work"/{upper,overlay}
mount -t overlay -o "lowerdir=/var/lib,upperdir=$work/upper,workdir=$work/overlay" overlay /var/lib
export TMPDIR=$work
buildah() { command buildah --root "$work/storage" --runroot "$work/run" --storage-driver overlay "$@"; }

# Debian with a conda prefix in /usr/local, which is where the official images have their programs.
start() {
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$debian" /
  buildah copy --quiet "$container" "$1" /usr/local
  # conda's OpenSSL looks for its settings where it was installed, which only root may read.
  buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin --env OPENSSL_CONF=/dev/null "$container"
}

start "$redis"
buildah commit --quiet --rm "$container" localhost/redis

start "$node"
# `npm ci` reaches packages as this host does.
buildah config --env "npm_config_registry=$(npm config get registry)" "$container"
if [[ -n ${NODE_EXTRA_CA_CERTS-} ]]; then
  buildah copy --quiet --chmod 644 "$container" "$(realpath "$NODE_EXTRA_CA_CERTS")" /etc/extra-ca.crt
  buildah config --env NODE_EXTRA_CA_CERTS=/etc/extra-ca.crt "$container"
fi
buildah commit --quiet --rm "$container" localhost/node

buildah build --isolation chroot --pull-never --build-arg NODE_IMAGE=localhost/node --tag localhost/quorate \
  --file "$repository/deploy/Dockerfile" "$repository"
for name in quorate redis; do buildah push --quiet --disable-compression "localhost/$name" "oci:$layout:$name:test"; done
