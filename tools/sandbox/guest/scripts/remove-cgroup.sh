#!/bin/bash
# Usage: remove-cgroup.sh CGROUP
# Waits until its standard input is closed, then kills every process in the cgroup and removes it with all below it.
set -u
cat >/dev/null
for _ in {1..600}; do
  [[ -d $1 ]] || exit 0
  { echo 1 >"$1/cgroup.kill" && find "$1" -depth -type d -delete; } 2>/dev/null || sleep 0.05
done
echo "The processes of $1 outlived SIGKILL." >&2
exit 1
