# shellcheck shell=bash
# Runs once, at the first boot: waits for the data disk, finds or installs etcd, restores a backup if there is one, makes
# the member's key and starts the units. It doesn't wait for the certificate, because many providers report a machine's
# addresses only once its boot has succeeded.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "${QUORATE_ROOT:-}/etc/etcd/common.sh"

secrets=$root/run/quorate
download=$root/opt/etcd/.download
work=$data/.restore
trap 'rm -rf "$secrets" "$download" "$work"' EXIT

version_of() {
  "$1" --version 2>/dev/null | awk '/^etcd Version:/ { print $3 }' || true
}

# Links the etcd at the given path, and its tools, into $etc/bin. Fails unless it is exactly the wanted version.
use_etcd() {
  [[ $(version_of "$1") == "$VERSION" ]] || return 1
  local ctl=${1}ctl utl=${1}utl
  [[ -x $ctl ]] || ctl=$(command -v etcdctl) || fail "this image has etcd $VERSION but no etcdctl"
  mkdir -p "$etc/bin" && ln -sfn "$1" "$etc/bin/etcd" && ln -sfn "$ctl" "$etc/bin/etcdctl" || return
  # etcd 3.4 has no etcdutl, and one of another version would write data that this etcd may not read.
  [[ -x $utl ]] || utl=$(command -v etcdutl) || return 0
  [[ $("$utl" version) != *"version: $VERSION"$'\n'* ]] || ln -sfn "$utl" "$etc/bin/etcdutl"
}

refuse_version() {
  local program found
  found=$(for program in "$on_path" "$root"/opt/etcd/*/etcd; do version_of "$program"; done | sort -uV | xargs)
  found=${found:-no etcd}
  fail "etcd $VERSION is not on this image, which has ${found// /, }, and spec.bootstrap.install is not set"
}

# Makes the member's key, and the request for its certificate, which lib/etcd/messages.ts describes. Everything uses the
# boot certificate until member-certificate.sh points `current` at the member's own.
make_key() (
  cd "$pki"
  mkdir -p boot own
  cp "$secrets/boot.crt" boot/crt
  cp "$secrets/boot.key" boot/key
  openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out own/key
  request=quorate/request/$NAME/$(openssl pkey -in own/key -pubout -outform DER | base64 -w0)
  signature=$(printf %s "$request" | openssl dgst -sha256 -sign boot/key | base64 -w0)
  echo "$request.$signature" >boot/request
  ln -sfn boot current
  for file in {server,peer,client}.{crt,key}; do ln -sfn "current/${file#*.}" "$file"; done
  sync boot/* own/key boot own .
)

# Whether a directory is a mount point, or should be one according to the spec, fstab or a mount unit.
wants_mount() {
  mountpoint "$1" &>/dev/null || grep -qxF "$1" <(realpath -m / "${MOUNTS[@]}") ||
    [[ $(systemctl show -p LoadState "$1") == *=loaded ]]
}

# Waits for each mount on the way to a path, outermost first, and prints it.
await_mounts() {
  [[ $1 != / ]] || return 0
  await_mounts "$(dirname "$1")"
  wants_mount "$1" || return 0
  await_mount "$1" 120 || fail "$1 is not mounted, and etcd is to keep its data there"
  echo "$1"
}

for tool in ip mountpoint openssl systemctl; do
  command -v "$tool" >/dev/null || fail "this image has no $tool"
done
require_boot_certificate "$secrets/boot.crt"
systemctl daemon-reload
# A symbolic link may lie on one disk and lead to another. start.sh waits for the same mounts at every later start.
for path in "$data" "$wal"; do
  await_mounts "$(realpath -ms "$path")"
  await_mounts "$(realpath -m "$path")"
done | sort -u >"$etc/mounts"
sync "$etc/mounts"
# A disk that was used before would bring back a member of some other cluster.
if has_data && [[ ! -e $etc/address ]]; then fail "$DATA_DIR already holds the data of another member"; fi

home=$root/opt/etcd/$VERSION
on_path=$(command -v etcd || true)
if ! use_etcd "$on_path" && ! use_etcd "$home/etcd"; then
  [[ -n $INSTALL_URL ]] || refuse_version
  # shellcheck source=install.sh
  . "$etc/install.sh"
fi

mkdir -p "$(realpath -m "$data")"
chmod 700 "$data"
# Fail the boot now if etcd could not start for want of an address.
address=$(main_address)
if [[ $START == restore ]] && ! has_data; then
  # shellcheck source=restore.sh
  . "$etc/restore.sh"
  restore_snapshot "$etc/bin" "$(url "$address" 2380)"
  echo "$address" >"$etc/address"
  sync "$etc/address" "$etc"
fi

make_key
rm -rf "$secrets"

systemctl enable etcd.service etcd-certificate.timer
systemctl restart --no-block etcd.service etcd-certificate.service etcd-certificate.timer
