# shellcheck shell=bash
# Installs a certificate that Quorate has left in etcd. lib/etcd/messages.ts describes the messages.

# Prints when the certificate on standard input expires, in seconds.
expiry() {
  local end
  end=$(openssl x509 -noout -enddate 2>/dev/null) && date -d "${end#*=}" +%s
}

# Takes the name in the messages, and the files of the certificate, its key and the trusted CAs. It reads a list of etcd's
# roles, in any format, and succeeds if it has installed a certificate. Anyone could have written a message, so it takes
# only one that is for this key, is valid now, and expires later than the present one. Servers read the file again at
# each handshake, so it is replaced in one step.
install_certificate() {
  local messages message cert key end latest status=1
  # Otherwise each call of `openssl x509` spends most of its time on loading the system's CAs.
  local -x SSL_CERT_FILE=/dev/null
  messages=$(grep -o "quorate/certificate/${1//./\\.}/[A-Za-z0-9+/=]*") || return
  latest=$(expiry 2>/dev/null <"$2") || latest=0
  key=$(openssl pkey -in "$3" -pubout) || return
  for message in $messages; do
    cert=$(base64 -d <<<"${message#*/*/*/}" 2>/dev/null | openssl x509 -inform DER 2>/dev/null) || continue
    end=$(expiry <<<"$cert") || continue
    ((end > latest)) || continue
    [[ $(openssl x509 -noout -pubkey <<<"$cert") == "$key" ]] || continue
    # It reports why it refuses one, as when this machine's clock is behind. A later run tries again.
    openssl verify -partial_chain -trusted "$4" <<<"$cert" >/dev/null || continue
    { echo "$cert" >"$2.new" && sync "$2.new" && mv "$2.new" "$2" && sync "${2%/*}"; } || return
    echo "Installed a certificate that lasts until $(date -ud "@$end")."
    latest=$end status=0
  done
  return "$status"
}
