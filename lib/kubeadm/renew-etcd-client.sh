# shellcheck shell=bash
# A timer runs this on each control-plane machine. It installs the API server's renewed client certificate for etcd, and
# tells Quorate that it has. The API server reads that file for each new connection, so it needs no restart.
# `install_certificate` comes from certificate.sh, and names in capitals from renew-etcd-client.ts.
root=${QUORATE_ROOT:-}
manifest=$root/etc/kubernetes/manifests/kube-apiserver.yaml
[[ -f $manifest ]] || exit 0

# The manifest has what the API server really uses, after kubeadm-config, extraArgs and patches.
flag() { sed -n "s/^ *- --$1=//p" "$manifest" | tail -n 1; }
cert=$root$(flag etcd-certfile)
key=$root$(flag etcd-keyfile)
ca=$root$(flag etcd-cafile)

# These machines have no etcdctl, so this uses etcd's HTTP gateway.
role() { curl -fgsS -m 10 --noproxy '*' --cacert "$ca" --cert "$cert" --key "$key" "$url/v3/auth/role/$1" -d "$2"; }

IFS=, read -ra urls <<<"$(flag etcd-servers)"
for url in "${urls[@]}"; do
  roles=$(role list {}) || continue
  install_certificate "$NAME" "$cert" "$key" "$ca" <<<"$roles"
  own=$(grep -v ^- "$cert" | tr -d '\n')
  answer=quorate/installed/$(flag advertise-address | tr : -)/$own
  [[ $roles != *"/$NAME/$own"* || $roles == *"$answer"* ]] || role add "{\"name\":\"$answer\"}" >/dev/null
  exit
done
exit 1
