# shellcheck shell=bash
# Runs once, at the first boot: waits for the data disk, finds or installs etcd, restores a backup if there is one, signs
# the certificates and starts the unit.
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

# Takes the certificate's file name and its extended key usages. The client certificate has the machine's names too,
# because under a CA with name constraints etcd 3.4 refuses a certificate that has none. Signing fails if those
# constraints don't allow this machine's name or addresses. It uses `openssl ca` because, before OpenSSL 3.4, no other
# command accepts a validity that is not whole days from now.
sign() (
  cd "$secrets"
  printf '%s\n' '[req]' distinguished_name=dn '[dn]' '[ca]' default_ca=ca database=index \
    serial=serial policy=any '[any]' commonName=supplied '[leaf]' basicConstraints=critical,CA:FALSE \
    keyUsage=critical,digitalSignature "extendedKeyUsage=$2" "subjectAltName=$sans" >cnf
  : >index
  {
    openssl req -new -config cnf -subj "/CN=etcd-$1" -nodes -keyout "$pki/$1.key" -out csr \
      -newkey ec -pkeyopt ec_paramgen_curve:P-256 &&
      openssl ca -batch -notext -config cnf -md sha256 -rand_serial -outdir . -cert "$pki/ca.crt" -keyfile ca.key \
        -startdate "$from" -enddate "$end" -extensions leaf -in csr -out "$pki/$1.crt" &&
      openssl verify -partial_chain -no_check_time -CAfile "$pki/ca.crt" "$pki/$1.crt"
  } &>errors || fail "could not sign the $1 certificate: $(tail -3 errors | tr '\n' ' ')"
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

# Certificates are backdated for clocks that run behind, by five minutes or a tenth of their lifetime.
now=$(date +%s)
from=$(date -u -d "@$((now - (LIFETIME < 3000 ? LIFETIME / 10 : 300)))" +%Y%m%d%H%M%SZ)
end=$(date -u -d "@$((now + LIFETIME))" +%Y%m%d%H%M%SZ)
sans=DNS:localhost,DNS:$(hostname),IP:127.0.0.1,IP:::1
for address in $(addresses global); do sans+=,IP:$address; done
for san in "${EXTRA_SANS[@]}"; do sans+=,$san; done
# The server is a client too: etcd's HTTP gateway calls the gRPC port with this certificate.
sign server serverAuth,clientAuth
sign peer serverAuth,clientAuth
sign client clientAuth
rm -rf "$secrets"

systemctl enable etcd.service
systemctl restart --no-block etcd.service
