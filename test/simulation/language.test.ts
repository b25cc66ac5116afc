import { expect, test } from 'vitest';
import { playScript } from '../../tools/simulator/commands/history.ts';

const play = (lines) => playScript(`given cp=1\n${lines.replaceAll('; ', '\n')}`);

const MISSPELT = [
  ['explode cp-1', '"explode" is none of'],
  ['set worker version v1.34.3', '"worker" is wrong'],
  ['set cp verison v1.34.3', '"verison" is wrong'],
  ['set cp template c', '"c" is wrong'],
  ['set cp replicas', 'a word is missing'],
  ['stop cp-1 network', '"network" is wrong'],
  ['heal everything', '"everything" is a word too many'],
  ['expect steps delete-machines 0', '"delete-machines" is wrong'],
  ['expect created worker 0', '"worker" is wrong'],
  ['expect phases EtcdBackups', '"EtcdBackups" is wrong'],
];

const WITHOUT_EFFECT = [
  ['stop cp-9', 'there is no server "cp-9"'],
  ['set etcd version 3.6.5', 'there is no etcd object'],
  ['set cp replicas 2', 'validation would refuse that size'],
  ['stop-keeping-quorum cp-1', 'it would cost the quorum'],
  ['lose-secret managed-etcd', 'there is no such Secret'],
  ['resume-worker', 'no worker has stalled'],
  ['die-after etcd-remove; converge', '"die-after etcd-remove" never struck'],
  ['die-after etcd-remove; heal', '"die-after etcd-remove" never struck'],
];

test.each(MISSPELT)('"%s" is refused, even in a lenient script', async (lines, error) => {
  await expect(play(`lenient; ${lines}`)).rejects.toThrow(error);
});

test.each(WITHOUT_EFFECT)('"%s" fails a scenario, and a lenient script goes on', async (lines, error) => {
  await expect(play(lines)).rejects.toThrow(error);
  await play(`lenient; ${lines}; converge; expect members cp-1`);
});

test.each([
  'members cp-2',
  'order adopt-machine',
  'reason cp NoQuorum',
  'message cp Settled no such words',
  'limit bounded',
])('a script fails if it wrongly expects %s', async (words) => {
  await expect(play(`expect ${words}`)).rejects.toThrow(`expect ${words}: `);
});
