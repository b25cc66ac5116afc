/** A Container Linux Config with every section that Quorate translates. */
export const EVERY_SECTION = `
ignition:
  config:
    append:
      - source: https://config.example/more.ign
        verification: { hash: { function: sha512, sum: ${'a'.repeat(128)} } }
  timeouts: { http_response_headers: 20, http_total: 300 }
  security: { tls: { certificate_authorities: [{ source: 'https://config.example/ca.pem' }] } }
storage:
  disks:
    - device: /dev/sdc
      wipe_table: yes
      partitions:
        - { label: wal, number: 1, start: 1MiB, size: 1.5GiB, type_guid: raid_partition }
        - { label: rest, number: 2, size: 0 }
  raid:
    - { name: mirror, level: raid1, devices: [/dev/sdd, /dev/sde], spares: 0 }
  filesystems:
    - name: mirror
      mount: { device: /dev/md/mirror, format: xfs, wipe_filesystem: true, label: mirror, options: [-K] }
  files:
    - { path: /opt/plain, mode: 0744, user: { name: core }, group: { id: 500 }, contents: { inline: 'off' } }
    - { path: /opt/plain, mode: 0o744, append: true, contents: { inline: !!binary AP8= } }
    - { path: /opt/empty, filesystem: root, mode: 420, contents: }
    - path: /opt/remote
      mode: 0600
      contents: { remote: { url: 'https://config.example/file.gz', compression: gzip } }
  directories: [{ path: /opt/private, mode: 0700 }]
  links: [{ path: /opt/link, target: /opt/plain, hard: false }]
systemd:
  units:
    - { name: locksmithd.service, mask: true }
    - { name: old.timer, enable: true }
    - { name: unwanted.timer, enabled: false }
networkd:
  units:
    - { name: 10-eth.network, contents: '[Match]', dropins: [{ name: mtu.conf, contents: '[Link]' }] }
passwd:
  users: [{ name: core, uid: 500, ssh_authorized_keys: [second], groups: [wheel], no_create_home: true }]
  groups: [{ name: audit, gid: 900, system: true }]
update: { group: Beta, machine_alias: etcd }
locksmith: { reboot_strategy: off }
`;

/** Settings of both kinds of machine that Ignition has an equivalent for. */
export const HOST_SETTINGS = {
  files: [{ path: '/etc/note', owner: 'core:500', permissions: '0640', content: 'note' }],
  users: [
    { name: 'core', groups: 'wheel, docker', sshAuthorizedKeys: ['first'], sudo: 'ALL=(ALL) NOPASSWD:ALL' },
    { name: 'j.doe', passwd: '$6$hash', lockPassword: false, homeDir: '/srv/doe' },
  ],
  ntp: { enabled: true, servers: ['time.example'] },
  diskSetup: {
    partitions: [{ device: '/dev/sdb', layout: true, tableType: 'gpt' }],
    filesystems: [{ device: '/dev/sdb1', filesystem: 'ext4', label: 'etcd', overwrite: false, extraOpts: ['-F'] }],
  },
  mounts: [['etcd', '/var/lib/etcd-disk', 'noatime', 'nodev']],
};

export const ignitionWith = (additionalConfig, { version, strict } = {}) => ({
  format: 'ignition',
  ignition: { version, containerLinuxConfig: { additionalConfig, strict } },
});
