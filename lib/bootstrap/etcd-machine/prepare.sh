# shellcheck shell=bash
# Runs before anything else at the first boot, and fails if cloud-init has not done what the spec asks. cloud-init
# itself ignores such failures.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "${QUORATE_ROOT:-}/etc/etcd/common.sh"

# Each line of this file has an expression and the value that cloud-init rendered for it.
missing=$(grep -sE '=(CI_MISSING_JINJA_VAR/.*|None)$' "$root/run/quorate/lookups" | cut -d= -f1) || true
[[ -z $missing ]] || fail "this machine's instance data has no ${missing//$'\n'/, }"

# This reads the log because status.json lacks the failures of the running stage and of disk_setup. It ignores: entries
# from earlier boots, such as the one that built the image; a missing ephemeral disk, which many machine sizes lack; and
# modules that the spec doesn't use, whose failure must not keep a member from being replaced.
log=$root/var/log/cloud-init.log
[[ ! -e $log ]] || failed=$(awk '
  /Cloud-init v.* running .init/ { failed = "" }
  /WARNING.: Running module (bootcmd|write|disk|mounts|users|ntp).* failed/ { sub(/.* Running module /, ""); failed = failed ", " $1 }
  /WARNING.: Failed .* operation$/ { getline; if (!/ephemeral/) failed = failed ", disk_setup (" $0 ")" }
  END { print substr(failed, 3) }' "$log")
[[ -z ${failed-} ]] || fail "cloud-init failed in $failed: see /var/log/cloud-init.log"
