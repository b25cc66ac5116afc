#!/bin/bash
# Applies changes to a restored snapshot of etcd. Usage: bash THIS_FILE ETCD_PROGRAM DATA_DIRECTORY
# The changes follow the last line, two lines at a time: a lease's ID and TTL, and then a transaction.
set -euo pipefail
export LC_ALL=C
exec 3<"$0"
data=$(realpath "$2")
etcd=$(realpath "$(command -v "$1")")

fail() {
  echo "$*" >&2
  exit 1
}

private=$(mktemp -d)
cd "$private"
pid=
stop_etcd() {
  [[ -z $pid ]] || { kill "$pid" 2>/dev/null && wait "$pid"; } || true
}
trap 'stop_etcd; rm -rf "$private"' EXIT

# Sends its input to a path of the API, and leaves the answer in a file.
post() {
  local code
  code=$(curl -qsS --noproxy '*' --unix-socket client:0 --max-time 600 -H Expect: --data-binary @- -o answer \
    -w '%{http_code}' "http://localhost/v3/$1" 2>errors) || { cp errors answer && return 1; }
  [[ $code == 200 ]]
}

refused() {
  fail "etcd did not take the changes: $(head -c 300 answer)"
}

# Without this, the replaced values would count against the quota of the etcd that serves the data later.
compact() {
  post kv/range <<<'{"key":"AA=="}' || refused
  [[ $(<answer) =~ \"revision\":\ *\"([0-9]+) ]] || refused
  post kv/compaction <<<"{\"revision\":${BASH_REMATCH[1]},\"physical\":true}" || grep -q 'been compacted' answer || refused
}

# This etcd listens only on sockets in a private directory, so nothing else can see or change the data.
start_etcd() {
  local deadline=$((SECONDS + 600))
  env -i ETCD_UNSUPPORTED_ARCH="${ETCD_UNSUPPORTED_ARCH-}" "$etcd" --data-dir="$data" --listen-peer-urls=unix://peer:0 \
    --advertise-client-urls=unix://client:0 --heartbeat-interval=10 --election-timeout=100 --max-txn-ops=2000 \
    --max-request-bytes=268435456 --quota-backend-bytes=-1 "$@" >log 2>&1 3<&- &
  pid=$!
  until post kv/range <<<'{"key":"AA=="}' || grep -q 'user name is empty' answer; do
    kill -0 "$pid" 2>/dev/null || fail "etcd did not start: $(tail -1 log)"
    ((SECONDS < deadline)) || refused
    sleep 0.1
  done
}

set_authentication() {
  env -i "${etcd%/*}/etcdctl" --endpoints=unixs://root:0 --cert=cert --key=key --insecure-skip-tls-verify \
    --command-timeout=60s auth "$1" >answer 2>&1 || refused
}

start_etcd --listen-client-urls=unix://client:0
# The gateway knows users only by their passwords, so etcd's own authentication is turned off meanwhile.
if grep -q 'user name is empty' answer; then
  stop_etcd
  openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=root -days 1 -keyout key -out cert 2>answer || refused
  start_etcd --listen-client-urls=unix://client:0,unixs://root:0 --client-cert-auth --trusted-ca-file=cert \
    --cert-file=cert --key-file=key
  set_authentication disable
fi

post maintenance/alarm <<<'{}' || refused
# The snapshot holds the alarms of the etcd that it was taken from, and an alarm stops all writes.
for alarm in $(tr -d ' ' <answer | grep -o '\("memberID":"[0-9]*",\)\?"alarm":"[A-Z]*"'); do
  post maintenance/alarm <<<"{\"action\":\"DEACTIVATE\",$alarm}" || refused
done

while IFS= read -r line <&3 && [[ $line != exit ]]; do :; done
written=0
while read -r lease ttl <&3 && IFS= read -r transaction <&3; do
  printf %s "$transaction" >request
  for attempt in 1 2 3 4; do
    post kv/txn <request && break
    if ((attempt == 4)) || ! grep -q 'lease not found' answer; then refused; fi
    post lease/grant <<<"{\"ID\":\"$lease\",\"TTL\":$ttl}" || refused
  done
  if (((written += ${#transaction}) > 64 << 20)); then
    compact
    written=0
  fi
done
compact
[[ ! -e cert ]] || set_authentication enable
exit
