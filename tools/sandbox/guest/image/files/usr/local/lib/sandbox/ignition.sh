#!/bin/bash
# Does what Flatcar does before systemd starts: it runs Ignition at the first boot, and makes /usr read-only at every
# boot. init.sh runs this once the guest has its own root.
set -euo pipefail
export PATH=/usr/sbin:/usr/bin IGNITION_CONFIG_FILE=/var/lib/sandbox/config.ign IGNITION_WRITE_AUTHORIZED_KEYS_FRAGMENT=false

mount --rbind /usr /usr
mount -o remount,bind,ro /usr
[[ -e $IGNITION_CONFIG_FILE ]] || exit 0

# What Ignition writes here is gone by the time that systemd starts, as it is after an initramfs.
mount -t tmpfs tmpfs /run
# The file platform asks no metadata service, and the guest has no address yet.
for stage in fetch disks files; do
  timeout 60 /usr/lib/dracut/modules.d/30ignition/ignition --platform=file --stage=$stage --root=/ --log-to-stdout
done
umount /run
rm "$IGNITION_CONFIG_FILE"
# Ignition enables units by a preset. Without this line, every other unit would be enabled too.
echo 'disable *' >/etc/systemd/system-preset/21-sandbox.preset
systemctl --root=/ preset-all --preset-mode=enable-only
