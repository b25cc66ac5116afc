#!/bin/bash
# Does what Flatcar does before systemd starts: it runs Ignition at the first boot, and makes /usr read-only at every
# boot. init.sh runs this once the guest has its own root.
set -euo pipefail
export PATH=/usr/sbin:/usr/bin:/run IGNITION_CONFIG_FILE=/var/lib/sandbox/config.ign
export IGNITION_WRITE_AUTHORIZED_KEYS_FRAGMENT=false

# The controller manager's Pod does not start unless it can create its directory for volume plugins here.
mkdir -p /var/kubernetes
ln -sfn /var/kubernetes /usr/libexec/kubernetes
mount --rbind /usr /usr
mount -o remount,bind,ro /usr
[[ -e $IGNITION_CONFIG_FILE ]] || exit 0

# What Ignition writes here is gone by the time that systemd starts, as it is after an initramfs.
mount -t tmpfs tmpfs /run
# Debian's Ignition always gives its files SELinux labels, and a guest has no SELinux.
echo SELINUXTYPE=none >/etc/selinux/config
ln -s /usr/bin/true /run/setfiles
# The file platform asks no metadata service, and the guest has no address yet.
ignition=/usr/lib/dracut/modules.d/30ignition/ignition
for stage in fetch disks files; do
  timeout 60 $ignition --platform=file --stage=$stage --root=/ --log-to-stdout &>>/var/log/ignition.log && continue
  # The rest of the log has the whole configuration, and this message ends up in a condition.
  grep -m 1 'Ignition failed' /var/log/ignition.log >&2 || echo "Ignition's $stage stage did not finish." >&2
  exit 1
done
umount /run
rm "$IGNITION_CONFIG_FILE" /etc/selinux/config
# Ignition enables units by a preset. Without this line, every other unit would be enabled too.
echo 'disable *' >/etc/systemd/system-preset/21-sandbox.preset
systemctl --root=/ preset-all --preset-mode=enable-only
