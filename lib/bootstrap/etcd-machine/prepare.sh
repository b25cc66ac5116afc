# shellcheck shell=bash
# Runs first at the first boot, and ends it if cloud-init has not done what the spec asks. cloud-init itself goes on.
# shellcheck source-path=SCRIPTDIR source=common.sh
. "${QUORATE_ROOT:-}/etc/etcd/common.sh"

# Each line is an expression and what cloud-init made of it.
missing=$(grep -sE '=(CI_MISSING_JINJA_VAR/.*|None)$' "$root/run/quorate/lookups" | cut -d= -f1) || true
[[ -z $missing ]] || fail "this machine's instance data has no ${missing//$'\n'/, }"

# Only the log has every failure: status.json lacks those of the stage that is running, and those of disk_setup. It may
# begin with the boot that made the image. Many sizes of machine have no ephemeral disk, and cloud-init takes it as optional.
# A module that does nothing for the spec is the image's affair, and must not keep a member from being replaced.
log=$root/var/log/cloud-init.log
[[ ! -e $log ]] || failed=$(awk '
  /Cloud-init v.* running .init/ { failed = "" }
  /WARNING.: Running module (bootcmd|write|disk|mounts|users|ntp).* failed/ { sub(/.* Running module /, ""); failed = failed ", " $1 }
  /WARNING.: Failed .* operation$/ { getline; if (!/ephemeral/) failed = failed ", disk_setup (" $0 ")" }
  END { print substr(failed, 3) }' "$log")
[[ -z ${failed-} ]] || fail "cloud-init failed in $failed: see /var/log/cloud-init.log"
