# shellcheck shell=bash disable=SC2154
# setup.sh sources this if the image lacks the wanted version of etcd. Messages leave out the URL, which may hold a
# password or a signature.

install_release() {
  local arch sum program archive=$download/archive
  arch=$(uname -m)
  arch=${arch/x86_64/amd64}
  arch=${arch/aarch64/arm64}
  mkdir -p "$download/files"
  curl -fsSLg --connect-timeout 20 --max-time 300 --retry 5 --retry-connrefused --retry-max-time 300 \
    -o "$archive" "${INSTALL_URL//'{arch}'/$arch}" || fail "could not download etcd $VERSION for $arch"
  sum=$(sha256sum <"$archive")
  [[ ${sum%% *} == "$INSTALL_SHA256" ]] ||
    fail "the archive of etcd $VERSION has SHA-256 ${sum%% *}, not $INSTALL_SHA256"
  tar -xzf - --no-same-owner -C "$download/files" <"$archive" || fail "could not unpack the archive of etcd $VERSION"
  program=$(find "$download/files" -type f -name etcd -print -quit)
  [[ $(version_of "$program") == "$VERSION" ]] || fail "the archive does not hold etcd $VERSION for $arch"
  rm -rf "$home"
  mv "${program%/*}" "$home"
  use_etcd "$home/etcd"
}

install_release
