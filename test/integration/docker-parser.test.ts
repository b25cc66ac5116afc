import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { renewalCommand } from '../../lib/kubeadm/renew-etcd-client.ts';
import { specIn } from '../support/objects/cluster-templates.ts';
import { etcdData, externalEtcd, kubeadmData, NEW_CLUSTER } from '../support/objects/machine-inputs.ts';
import { RESTORE } from '../support/objects/restore-inputs.ts';
import { DOCKER_PARSER, dockerCommands } from '../support/programs/docker-parser.ts';

// test/real/docker-provider.test.ts runs the commands that the parser makes.

const VERSION = 'v1.34.3';
const ENDPOINTS = ['https://192.0.2.1:2379'];
const KUBEADM_FILE = '/run/kubeadm/kubeadm.yaml';
const onExistingData = kubeadmData({
  spec: externalEtcd(ENDPOINTS),
  version: VERSION,
  endpoint: '192.0.2.9:6443',
  start: { kind: 'init', onExistingData: true },
});

const writtenBy = (commands, path) => commands.find(({ words }) => words.at(-1) === `cat > ${path} /dev/stdin`)?.stdin;

test("kubeadm's file has a separator before each document, by which the Docker provider finds them", () => {
  const { content } = parse(onExistingData).write_files.find(({ path }) => path === KUBEADM_FILE);
  const kinds = content.split('---\n').map((text) => parse(text)?.kind);
  expect(kinds).toEqual([undefined, 'ClusterConfiguration', 'InitConfiguration']);
});

describe.skipIf(!DOCKER_PARSER)("the Docker provider's parser", () => {
  test.each([NEW_CLUSTER, { kind: 'join', endpoints: ENDPOINTS }, RESTORE])(
    'writes every file of an etcd machine unchanged: $kind',
    (start) => {
      const data = etcdData(specIn('docker', 'EtcdCluster'), start);
      const commands = dockerCommands(data, VERSION);
      const { write_files: files, runcmd } = parse(data);
      for (const { path, content, encoding } of files) {
        expect(writtenBy(commands, path)).toEqual(Buffer.from(content, encoding));
      }
      expect(commands.at(-1).words).toEqual(['/bin/sh', '-c', ...runcmd]);
    },
  );

  test('adds its settings for the machine that starts on restored data, and still skips the phases that write', () => {
    const commands = dockerCommands(onExistingData, VERSION);
    expect(writtenBy(commands, KUBEADM_FILE).toString()).toContain('cgroup-root');
    expect(commands.at(-1).words.at(-1)).toMatch(/kubeadm init --ignore-preflight-errors=\S+ .*--skip-phases=/);
  });

  test('runs the command that Quorate adds to a control-plane machine unchanged', () => {
    const command = renewalCommand(undefined);
    const spec = { ...externalEtcd(ENDPOINTS), preKubeadmCommands: [command] };
    const commands = dockerCommands(kubeadmData({ spec, version: VERSION, endpoint: '192.0.2.9:6443' }), VERSION);
    expect(commands.at(-2).words).toEqual(['/bin/sh', '-c', command]);
  });

  test.each([
    { users: [{ name: 'ops' }] },
    { bootCommands: ['true'] },
    { mounts: [['LABEL=etcd', '/var/lib/etcd']] },
    { diskSetup: { filesystems: [{ device: '/dev/sdb', filesystem: 'ext4' }] } },
  ])('refuses %j, as the guide says', (bootstrap) => {
    expect(() => dockerCommands(etcdData({ bootstrap }), VERSION)).toThrow('invalid character');
  });
});
