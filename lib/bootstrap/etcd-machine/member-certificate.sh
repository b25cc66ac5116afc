# shellcheck shell=bash disable=SC2154
# The command of etcd-certificate.service. Its first run waits for the member's own certificate, and puts that in the
# place of the boot certificate. Each later run installs a renewal if there is one.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "${QUORATE_ROOT:-}/etc/etcd/common.sh"
# shellcheck source=../certificate.sh
. "$etc/certificate.sh"
errors=$etc/certificate-error

# Runs etcdctl against this machine's member, or else against the voters that it joins. Its own member is not verified,
# because a boot certificate names no address of the machine, and messages are public and verified by themselves.
ask() {
  { has_data && ask_at "$(url "$(<"$etc/address")" 2379)" --insecure-skip-tls-verify "$@"; } || ask_voters "$@"
}

# etcd refuses a certificate that has expired, but a renewal may have reached this member's own database.
install_from_database() {
  has_expired "$pki/client.crt" && has_data &&
    tr -c '[:print:]' '\n' <"$data/member/snap/db" | install_own
}

install_own() {
  install_certificate "$NAME" "$pki/own/crt" "$pki/own/key" "$pki/ca.crt"
}

# Leaves the request unless etcd has it. One that Quorate has refused and removed is not repeated at once.
request_certificate() {
  local roles request
  roles=$(ask role list) || return
  ! install_own <<<"$roles" || return 0
  request=$(<"$pki/boot/request")
  if [[ $roles != *"$request"* ]] && ((SECONDS >= next_request)) && ask role add "$request" >/dev/null; then
    next_request=$((SECONDS + 30))
  fi
  return 1
}

if [[ ! -e $pki/own/crt ]]; then
  next_request=0
  boot_expiry=$(expiry <"$pki/boot/crt")
  until request_certificate 2>"$errors"; do
    if (($(date +%s) > boot_expiry)); then
      ! install_from_database || break
      require_boot_certificate "$pki/boot/crt"
    fi
    pause 'Waiting for Quorate to sign a certificate.' "$errors"
  done
fi

# A power cut may have interrupted this at any point.
if [[ -d $pki/boot ]]; then
  # One rename changes the certificate and its key together.
  ln -sfn own "$pki/next"
  mv -T "$pki/next" "$pki/current"
  sync "$pki"
  shred -u "$pki/boot/key" 2>/dev/null || true
  rm -r "${pki:?}/boot"
elif roles=$(ask role list 2>"$errors"); then
  install_own <<<"$roles" || true
else
  install_from_database || fail "could not look for a renewed certificate: $(tail -n 1 "$errors")"
fi
