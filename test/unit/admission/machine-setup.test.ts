import { describe, expect, test } from 'vitest';
import { validate } from '../../../functions/admission/admit.ts';
import { NOW, request, seeing } from '../../support/objects/admission.ts';
import { controlPlane, etcdCluster } from '../../support/objects/api-objects.ts';
import { EVERY_SECTION, HOST_SETTINGS, ignitionWith } from '../../support/objects/ignition.ts';

const errorsOf = async (object) => (await validate(request(object), seeing(), NOW)).status?.message;
const forEtcd = (bootstrap) => errorsOf(etcdCluster({ bootstrap }));
const forKubeadm = (kubeadmConfigSpec) => errorsOf(controlPlane({ kubeadmConfigSpec }));
const file = (fields) => ({ files: [{ path: '/a', content: 'x', ...fields }] });
const partition = (fields) => ({ diskSetup: { partitions: [{ device: '/dev/sdb', ...fields }] } });
const filesystem = (fields) => ({
  diskSetup: { filesystems: [{ ...HOST_SETTINGS.diskSetup.filesystems[0], ...fields }] },
});
const shares = (...percentages) => ({ diskLayout: percentages.map((percentage) => ({ percentage })) });

describe.for<[string, Function]>([
  ['spec.bootstrap', forEtcd],
  ['spec.kubeadmConfigSpec', forKubeadm],
])('%s', ([field, errors]) => {
  test('may have Ignition, templates and a diskLayout', async () => {
    const template = file({ contentFormat: 'Template', content: '{{ .controlPlane.version }}' });
    const mounts = [['etcd', '/var/lib/etcd']];
    expect(await errors({ ...HOST_SETTINGS, mounts, ...template, ...ignitionWith(EVERY_SECTION) })).toBeUndefined();
    expect(await errors(partition(shares(40, 60)))).toBeUndefined();
  });

  test.for<[object, string]>([
    [{ ignition: { containerLinuxConfig: { strict: true } } }, 'ignition: is only for format: ignition'],
    [ignitionWith('systemd: ['), "ignition.containerLinuxConfig.additionalConfig: can't be used: line 1 is not valid"],
    [file({ contentFormat: 'Template', content: '{{ .version }}' }), 'files: "/a" is a template, whose line 1 has'],
    [partition({}), 'diskSetup.partitions: "/dev/sdb" needs either layout or diskLayout'],
    [partition({ layout: false, ...shares(1) }), 'diskSetup.partitions: "/dev/sdb" needs either'],
    [partition(shares(50, 51)), 'diskSetup.partitions: "/dev/sdb" has partitions that add up to 101%'],
  ])('may not have %j', async ([setup, message]) => {
    expect(await errors(setup)).toContain(`${field}.${message}`);
  });

  test.for([
    [{ bootCommands: ['true'] }, 'needs cloud-init'],
    [{ users: [{ name: 'a', inactive: true }] }, 'has inactive'],
    [file({ path: 'a' }), 'has a relative path'],
    [file({ encoding: 'gzip+base64' }), 'has encoding: gzip+base64'],
    [file({ append: true }), 'has append'],
    [file({ permissions: '644' }), 'with a leading 0'],
    [partition({ layout: true, tableType: 'mbr' }), 'has tableType: mbr'],
    [partition(shares(100)), 'has diskLayout'],
    [filesystem({ device: 'ephemeral0' }), 'has no absolute path'],
    [filesystem({ filesystem: 'ext3' }), 'has ext3'],
    [filesystem({ partition: 'auto' }), 'has partition'],
    [filesystem({ replaceFS: 'ntfs' }), 'has replaceFS'],
    [{ ...filesystem({}), mounts: [['LABEL=etcd', '/a']] }, 'must be the label of'],
    [{ ...filesystem({}), mounts: [['etcd', '/a\n[Unit]']] }, 'must be the label of'],
  ])('may have %j only with cloud-config', async ([setup, message]) => {
    expect(await errors(setup)).toBeUndefined();
    expect(await errors({ ...setup, format: 'ignition' })).toContain(message);
  });
});

test('with Ignition, etcd may not look up instance data, and a ControlPlane may not leave out overwrite', async () => {
  const lookup = { format: 'ignition', ...file({ content: '{{ local_hostname }}' }) };
  expect([await forEtcd(lookup), await forKubeadm(lookup)]).toEqual([
    expect.stringContaining("can't fill in {{ local_hostname }}"),
    undefined,
  ]);
  const unsaid = { format: 'ignition', ...filesystem({ overwrite: undefined }) };
  expect([await forEtcd(unsaid), await forKubeadm(unsaid)]).toEqual([
    undefined,
    expect.stringContaining('needs overwrite'),
  ]);
});

test("with Ignition, only etcd's mount point may have a dash", async () => {
  const setup = { format: 'ignition', ...HOST_SETTINGS };
  expect([await forEtcd(setup), await forKubeadm(setup)]).toEqual([
    undefined,
    expect.stringContaining('"/var/lib/etcd-disk" would not be mounted'),
  ]);
});

test('a file on another filesystem needs Ignition 2.3', async () => {
  const oem = 'storage: { files: [{ path: /grub.cfg, filesystem: oem }] }';
  expect(await forEtcd(ignitionWith(oem))).toBeUndefined();
  expect(await forEtcd(ignitionWith(oem, { version: '3.0' }))).toContain('/grub.cfg is on the filesystem oem');
});
