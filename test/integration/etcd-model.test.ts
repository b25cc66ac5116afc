import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as model from '../../tools/model/etcd.ts';
import { transitionsOf } from '../../tools/model/transitions.ts';
import { modelClients } from '../../tools/model/clients.ts';
import { changeServer, emptyState, serverOf } from '../../tools/model/state.ts';
import { EtcdRefusal } from '../../lib/etcd/api.ts';
import { EtcdClient } from '../../lib/etcd/client.ts';
import { clientUrl, peerUrl } from '../../lib/etcd/endpoints.ts';
import { createCa, issueCertificate } from '../../lib/pki/certificates.ts';
import { ensurePrograms } from '../../tools/sandbox/programs/programs.ts';
import { flags } from '../../tools/sandbox/management/components.ts';
import { claimNetwork } from '../../tools/sandbox/network.ts';

/** `member call argument` and its answer; or something that is done to the cluster. A learner is marked with `?`. */
const TABLE = [
  ['start a'],
  ['a list', 'a'],
  ['a prove', 'ok'],
  ['a remove a', 'refused'],
  ['a add d', 'ok'],
  ['a add d', 'ok'],
  ['a add c', 'refused'],
  ['a list', 'a ?unstarted'],
  ['a promote d', 'refused'],
  ['a move d', 'refused'],
  ['a remove d', 'ok'],
  ['a remove d', 'ok'],
  ['a promote d', 'fails'],
  ['a add b', 'ok'],
  ['start b'],
  ['a list', 'a ?b'],
  ['b status', 'learner, led by a'],
  ['b list', 'fails'],
  ['b prove', 'fails'],
  ['a promote b', 'ok'],
  ['a promote b', 'ok'],
  // The settling rule, for an addition and for a removal.
  ['a add c', 'refused'],
  ['a remove b', 'refused'],
  ['settle'],
  ['b add c', 'ok'],
  ['start c'],
  ['b promote c', 'ok'],
  ['a remove b', 'refused'],
  ['b move c', 'refused'],
  ['a move b', 'ok'],
  ['b status', 'voter, led by b'],
  ['b move b', 'ok'],
  ['settle'],
  ['kill c'],
  ['c status', 'fails'],
  ['b prove', 'ok'],
  ['b add d', 'refused'],
  ['b remove a', 'refused'],
  ['b remove c', 'ok'],
  ['b list', 'a b'],
  ['b add d', 'ok'],
  ['b remove d', 'ok'],
  // Without a quorum the list is still given, and only a linearizable read tells.
  ['kill b'],
  ['a list', 'a b'],
  ['a prove', 'fails'],
  ['a status', 'voter, led by nobody'],
  ['a add d', 'refused'],
];

const NAMES = ['a', 'b', 'c', 'd'];
const CHANGES = ['add', 'promote', 'remove', 'move'];

async function answers(rig) {
  const ids = {};
  const nameOf = (id) => NAMES.find((name) => ids[name] === id) ?? 'nobody';
  const calls = {
    prove: (etcd) => etcd.proveQuorum(),
    add: (etcd, name) => etcd.addLearner(peerUrl(rig.addresses[name])),
    promote: (etcd, name) => etcd.promote(ids[name]),
    remove: (etcd, name) => etcd.remove(ids[name]),
    move: (etcd, name) => etcd.moveLeader(ids[name]),
    status: (etcd) =>
      etcd.status().then(({ learner, leader }) => `${learner ? 'learner' : 'voter'}, led by ${nameOf(leader)}`),
    async list(etcd) {
      const members = (await etcd.listMembers()).toSorted((x, y) => nameOf(x.id).localeCompare(nameOf(y.id)));
      return members.map(({ name, learner }) => `${learner ? '?' : ''}${name || 'unstarted'}`).join(' ');
    },
  };
  const applied = (name) => rig.dial(name).proveQuorum();
  const rows = [];
  for (const [line, expected] of TABLE) {
    const [first, second, third] = line.split(' ');
    if (expected === undefined) {
      await rig[first](second);
      rows.push([line]);
    } else {
      const answer = await calls[second](rig.dial(first), third).catch((error) =>
        error instanceof EtcdRefusal ? 'refused' : 'fails',
      );
      rows.push([line, answer ?? 'ok']);
      expect.soft(rows.at(-1), `row ${rows.length}`).toEqual([line, expected]);
      // etcd answers a change before raft counts it as applied, and drops another that comes in between. That holds for
      // one that it commits and then rejects, too. A pass reads first, as this does, unless quorum is lost.
      if (CHANGES.includes(second)) await (answer === undefined ? applied(first) : applied(first).catch(() => {}));
    }
    const asked = rig.dial(second === 'add' ? first : 'a');
    for (const { id, peerUrls } of first === 'start' || second === 'add' ? await asked.listMembers() : []) {
      ids[NAMES.find((name) => peerUrls.includes(peerUrl(rig.addresses[name])))] = id;
    }
  }
  return rows;
}

function modelRig() {
  const state = emptyState(0);
  const addresses = Object.fromEntries(NAMES.map((name, index) => [name, `10.0.0.${index + 1}`]));
  return {
    addresses,
    dial: (name) => modelClients(state).etcd(clientUrl(addresses[name]), {}),
    start(name) {
      const starts = name === 'a' ? 'new' : 'join';
      const server = {
        machine: name,
        address: addresses[name],
        role: 'etcd',
        starts,
        endpoints: [clientUrl(addresses.a)],
      };
      state.servers = [...state.servers, server];
      for (let next = transitionsOf(state); next.length > 0; next = transitionsOf(state)) next[0].run();
    },
    kill: (name) => changeServer(state, serverOf(state, name), { outage: 'power' }),
    settle: () => (state.now += model.SETTLING_MS),
  };
}

async function realRig() {
  const [programs, network, authority] = await Promise.all([ensurePrograms(), claimNetwork(), createCa('test-ca')]);
  const addresses = Object.fromEntries(NAMES.map((name) => [name, network.nextAddress()]));
  const hosts = ['localhost', '127.0.0.1', ...Object.values(addresses)];
  const pair = await issueCertificate(authority, { commonName: 'test', usages: ['server', 'client'], days: 1, hosts });
  const dir = mkdtempSync(join(tmpdir(), 'quorate-test-'));
  for (const [file, text] of Object.entries({ ca: authority.cert, ...pair })) writeFileSync(join(dir, file), text);
  const credentials = async () => ({ caCert: authority.cert, client: pair });
  const clients = Object.fromEntries(
    NAMES.map((name) => [name, new EtcdClient(clientUrl(addresses[name]), credentials)]),
  );
  const running = new Map();
  const stop = async (name) => {
    const { child, exited } = running.get(name);
    running.delete(name);
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(async () => {
    for (const client of Object.values(clients)) client.close();
    await Promise.all([...running.keys()].map(stop));
    rmSync(dir, { recursive: true, force: true });
  });

  async function start(name) {
    // A starting member gives up if the peer that it asks has not applied its addition yet.
    await Promise.all([...running.keys()].map((other) => clients[other].proveQuorum()));
    const tls = (prefix) => ({
      [`${prefix}cert-file`]: 'cert',
      [`${prefix}key-file`]: 'key',
      [`${prefix}trusted-ca-file`]: 'ca',
    });
    const args = flags({
      name,
      'listen-client-urls': clientUrl(addresses[name]),
      'advertise-client-urls': clientUrl(addresses[name]),
      'listen-peer-urls': peerUrl(addresses[name]),
      'initial-advertise-peer-urls': peerUrl(addresses[name]),
      'initial-cluster': [...running.keys(), name].map((each) => `${each}=${peerUrl(addresses[each])}`).join(),
      'initial-cluster-state': running.size === 0 ? 'new' : 'existing',
      'pre-vote': true,
      ...tls(''),
      ...tls('peer-'),
    });
    const child = spawn(programs.tools.etcd, args, { cwd: dir, stdio: 'ignore', env: {} });
    running.set(name, { child, exited: once(child, 'exit') });
    await vi.waitFor(() => hasCaughtUp(name), { timeout: 30_000, interval: 50 });
  }

  async function hasCaughtUp(name) {
    const [own, leader] = [await clients[name].status(), await clients.a.status()];
    expect(own.appliedIndex).toBe(leader.committedIndex);
    expect((await clients.a.listMembers()).map((member) => member.name)).toContain(name);
  }

  return {
    addresses,
    dial: (name) => clients[name],
    start,
    // Peers notice a closed connection with their next message.
    kill: (name) => stop(name).then(() => delay(1000)),
    settle: () => delay(model.SETTLING_MS + 500),
  };
}

test('the model of etcd gives the answers in the table', async () => {
  expect(await answers(modelRig())).toEqual(TABLE);
});

test('real etcd gives the same answers', async () => {
  expect(await answers(await realRig())).toEqual(TABLE);
});
