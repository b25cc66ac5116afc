/**
 * Parts of an EtcdCluster's spec that give a real machine a disk which is attached some seconds into every boot. A guest
 * has no block devices, so the disk is a directory, and its device is a link to it that a slow service makes.
 */

/** Where the disk's content can be read whether it is mounted or not. */
export const DISK_CONTENT = '/srv/disk';
/** While this file exists, the disk is not attached. */
export const DISK_DETACHED = '/srv/disk-detached';

/** The `bootstrap` of a machine that mounts the disk as cloud-init does by default, with `nofail` and `_netdev`. */
export function lateDisk(mountPoint, seconds = 8) {
  const unit = `[Unit]
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sleep ${seconds}
ExecStart=test ! -e ${DISK_DETACHED}
ExecStart=mkdir -p ${DISK_CONTENT}
ExecStart=ln -sfn ${DISK_CONTENT} /run/disk
`;
  return {
    files: [{ path: '/etc/systemd/system/attach-disk.service', content: unit }],
    mounts: [['/run/disk', mountPoint, 'none', 'bind,nofail,_netdev,x-systemd.requires=attach-disk.service', '0', '0']],
  };
}

/** Spread this into a spec to put the default `dataDir` on such a disk. */
export const LATE_DISK = { bootstrap: lateDisk('/var/lib/etcd') };
