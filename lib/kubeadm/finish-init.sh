#!/bin/sh
# finish-init.sh CONFIG KUBECONFIG [UNWANTED_PHASE...]
# Runs the phases of `kubeadm init` that the data in etcd needs. This cluster's own data needs none.
set -eu
config=$1
export KUBECONFIG="$2"
shift 2
unwanted=" $* "

phase() {
  case $unwanted in *" $(echo "$*" | tr ' ' /) "*) ;; *) kubeadm init phase "$@" --config "$config" ;; esac
}
# A failed request must not look like a missing object. It is retried, as the load balancer may list servers that are
# gone.
configmap() {
  for _ in $(seq 30); do
    kubectl --request-timeout=10s -n "$1" get configmap "$2" --ignore-not-found -o "$3" && return
    sleep 2
  done
  return 1
}
own() { kubectl config view --raw -o "jsonpath={.clusters[0].cluster.$1}"; }
endpoint() { sed -n 's/^controlPlaneEndpoint: *//p' | tr -d "\"'\r " | tr '[:upper:]' '[:lower:]'; }

info=$(configmap kube-public cluster-info 'jsonpath={.data.kubeconfig}')
kubeadm=$(configmap kube-system kubeadm-config 'jsonpath={.data.ClusterConfiguration}')
kubelet=$(configmap kube-system kubelet-config name)
proxy=$(configmap kube-system kube-proxy json)
ca=$(own certificate-authority-data)
server=$(own server)

# Data from another cluster's backup has that cluster's endpoint, and would send new Nodes and kube-proxy there.
moved=
[ -z "$kubeadm" ] || [ "$(printf '%s\n' "$kubeadm" | endpoint)" = "$(endpoint <"$config")" ] || moved=yes
if [ -n "$moved" ] && [ -n "$proxy" ]; then
  printf '%s\n' "$proxy" | sed "s|server: https://[^\\\\\"]*|server: $server|g" | kubectl --request-timeout=30s replace --validate=false -f -
fi
if [ -n "$moved" ] || ! printf '%s\n' "$info" | grep -qF "$ca"; then phase bootstrap-token; fi
[ -n "$kubelet" ] || phase upload-config kubelet
# Someone may have deleted an add-on on purpose, so add-ons are installed only if cluster-info is missing too.
if [ -z "$info" ]; then
  phase addon coredns
  phase addon kube-proxy
fi
if [ -n "$moved" ] || [ -z "$kubeadm" ]; then phase upload-config kubeadm; fi
