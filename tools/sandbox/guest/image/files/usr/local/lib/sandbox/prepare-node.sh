#!/bin/bash
# Does the work of a cloud controller manager and a network plugin, from the machine's instance data.
set -euo pipefail

metadata() {
  sed -n "s/^$1: \"\(.*\)\"$/\1/p" /var/lib/cloud/seed/nocloud/meta-data
}

echo "PROVIDER_ID=$(metadata provider_id)" >/run/sandbox-kubelet.env
mkdir -p /etc/cni/net.d
# The sandbox routes each machine's Pod addresses to it. A plugin that sorts before this one replaces it.
cat >/etc/cni/net.d/90-sandbox.conflist <<JSON
{
  "cniVersion": "1.0.0",
  "name": "sandbox",
  "plugins": [{
    "type": "ptp",
    "ipam": {
      "type": "host-local",
      "dataDir": "/run/cni-addresses",
      "ranges": [[{ "subnet": "$(metadata pod_cidr)" }]],
      "routes": [{ "dst": "0.0.0.0/0" }]
    }
  }]
}
JSON
