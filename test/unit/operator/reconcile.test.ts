import { expect, test } from 'vitest';
import { secretData, tlsData } from '../../../functions/features/secrets/effects/content.ts';
import { ADDONS, COREDNS_CONFIG } from '../../../functions/observe/addons.ts';
import { observe } from '../../../functions/observe/observe.ts';
import { reconcile } from '../../../functions/reconcile/reconcile.ts';
import { all, amend, find } from '../../../tools/model/objects.ts';
import { create } from '../../../tools/model/api-server.ts';
import { modelClients } from '../../../tools/model/clients.ts';
import { changeServer } from '../../../tools/model/state.ts';
import { ANNOTATION, LABEL } from '../../../lib/api/names.ts';
import { WATCH_FILTER } from '../../../lib/api/watch-filter.ts';
import { EtcdRefusal } from '../../../lib/etcd/api.ts';
import { KubeError } from '../../../lib/kube/api.ts';
import { parseKubeConfig } from '../../../lib/kube/config.ts';
import { findCondition, secretText } from '../../../lib/kube/objects.ts';
import { ProxyError } from '../../../lib/kube/proxy.ts';
import { CONFIG_MAPS, SECRETS } from '../../../lib/kube/resources.ts';
import { createCa, validityOf } from '../../../lib/pki/certificates.ts';
import { converge, sleep } from '../../../tools/simulator/engine/clock.ts';
import { changeSpec } from '../../../tools/simulator/commands/edits.ts';
import { perform } from '../../../tools/simulator/commands/perform.ts';
import { playScript } from '../../../tools/simulator/commands/history.ts';
import { etcdOf, machinesOf, objectOf, serverFor } from '../../../tools/simulator/cluster/queries.ts';
import { KEY } from '../../../tools/simulator/cluster/manifests.ts';

/** Single reconciles of the model, in which a client has to misbehave in a way that no scenario can say. */

const DAY = 86_400_000;
const log = { debug() {}, info() {}, warn() {} };
const after = (lines) => playScript(`given ${lines.replaceAll('; ', '\n')}`);
const settled = (state, role) => findCondition(objectOf(state, role), 'Settled');
const reconcileOnce = (state, change = (clients) => clients) => reconcile(change(modelClients(state)), KEY, log);
const withKube = (change) => (clients) => ({ ...clients, kube: { ...clients.kube, ...change(clients.kube) } });
const withEtcd = (change) => (clients) => ({
  ...clients,
  etcd: (url, ca) => ({ ...clients.etcd(url, ca), ...change(clients.etcd(url, ca)) }),
});
const failWith = (error) => () => Promise.reject(error);

test('a template that may not be read is reported, and repair goes on', async () => {
  const forbid = withKube(() => ({ getMetadata: failWith(new KubeError(403, 'Forbidden', 'access is forbidden')) }));
  const { state } = await after('etcd=3 cp=1');
  expect(await reconcileOnce(state, forbid)).toMatchObject({ kind: 'waiting' });
  expect(settled(state, 'cp')).toMatchObject({
    reason: 'TemplateNotFound',
    message: expect.stringContaining('forbidden'),
  });
  const sick = await after('etcd=3 cp=1; stop etcd-2; wait 5; workers-down 60');
  expect(await reconcileOnce(sick.state, forbid)).toEqual({ kind: 'stepped', step: 'delete-machine' });
});

test("the ControlPlane's status follows the Machines that Cluster API adds up for the Cluster", async () => {
  const { state } = await after('etcd=1 cp=1');
  const summaries = () =>
    ['MachinesReady', 'EtcdMachinesUpToDate'].map((type) => findCondition(objectOf(state, 'cp'), type).status);
  expect(summaries()).toEqual(['True', 'True']);
  const [server] = machinesOf(state, 'cp');
  const conditions = [...server.status.conditions, { type: 'Ready', status: 'Unknown' }];
  amend(state, server, { status: { conditions } });
  await reconcileOnce(state);
  expect(summaries()).toEqual(['False', 'True']);
  const retiring = await after('etcd=1 cp=1; set etcd version 3.6.5; until announce-upgrade-complete');
  expect(findCondition(objectOf(retiring.state, 'cp'), 'EtcdMachinesUpToDate').message).toMatch(/-etcd-1\b/);
});

test("a step that fails after a long stall is not followed by writes of the Machines' old conditions", async () => {
  const { state } = await after('cp=1; set cp template b');
  const stallAndFail = () => {
    state.now += 60_000;
    return Promise.reject(new KubeError(500, 'InternalError', 'it timed out'));
  };
  const before = machinesOf(state, 'cp');
  const outcome = await reconcileOnce(
    state,
    withKube(() => ({ create: stallAndFail })),
  );
  expect([outcome.kind, machinesOf(state, 'cp')]).toEqual(['failed', before]);
});

test("a certificate's expiry is not noted on another Machine that has taken the name", async () => {
  const { state } = await after('cp=1');
  const machine = () => machinesOf(state, 'cp')[0];
  changeServer(state, serverFor(state, 'cp-1'), { expiresAt: state.now + 300 * DAY });
  const asEarlier = (each) => ({ ...each, metadata: { ...each.metadata, uid: 'earlier' } });
  const seeEarlier = withKube((kube) => ({
    list: async (kind, selection) =>
      (await kube.list(kind, selection)).map((each) => (each.kind === 'Machine' ? asEarlier(each) : each)),
  }));
  await reconcileOnce(state, seeEarlier);
  expect(machine().metadata.annotations).not.toHaveProperty([ANNOTATION.certificatesExpiry]);
  await reconcileOnce(state);
  expect(machine().metadata.annotations).toHaveProperty([ANNOTATION.certificatesExpiry]);
});

test('a rollout that is not due yet has a timer, and leaves the cluster settled', async () => {
  const { state } = await after('cp=1');
  amend(state, objectOf(state, 'cp'), { spec: { rollout: { after: new Date(state.now + DAY).toISOString() } } });
  expect(await reconcileOnce(state)).toEqual({ kind: 'waiting', afterMs: DAY });
  expect(settled(state, 'cp').status).toBe('True');
});

test('a member is looked at while it soaks', async () => {
  const { state } = await after('etcd=1 cp=1 soak; set etcd version 3.6.5; until promote-learner');
  while ((await reconcileOnce(state)).kind === 'stepped');
  expect(settled(state, 'etcd').reason).toBe('Soaking');
  expect((await reconcileOnce(state)).afterMs).toBeLessThanOrEqual(5000);
});

test('a kind that is not served is a failure, not a race', async () => {
  const { state } = await after('cp=1');
  const outcome = await reconcileOnce(
    state,
    withKube(() => ({ list: failWith(new KubeError(404, 'NotFound', 'no such kind')) })),
  );
  expect(outcome).toEqual({ kind: 'failed', step: 'observe', error: 'no such kind' });
});

test("etcd's refusal is shown once it has lasted", async () => {
  const simulation = await after('etcd=1 cp=1; set etcd version 3.6.5; set cp version v1.33.4; until sign-certificate');
  const refuse = withEtcd(() => ({ addLearner: failWith(new EtcdRefusal('not now')) }));
  for (let attempts = 0; attempts < 3; attempts++)
    expect((await reconcileOnce(simulation.state, refuse)).kind).not.toBe('failed');
  sleep(simulation, 15_000);
  expect(await reconcileOnce(simulation.state, refuse)).toEqual({
    kind: 'failed',
    step: 'add-learner',
    error: 'not now',
  });
  expect(settled(simulation.state, 'etcd')).toMatchObject({
    reason: 'StepFailed',
    message: expect.stringContaining('not now'),
  });
});

test.for([
  ['new etcd=1 cp=1', 'etcd'],
  ['etcd=1 cp=1; set etcd replicas 3', 'etcd'],
  ['new cp=1', 'cp'],
  ['etcd=1 cp=1; set cp replicas 2', 'cp'],
])('a policy that refuses Machines is one lasting failure: %s', async ([given, role]) => {
  const simulation = await after(given);
  const { state } = simulation;
  const refused = [];
  const refuse = withKube((kube) => ({
    create(kind, draft) {
      if (kind.kind !== 'Machine') return kube.create(kind, draft);
      refused.push(draft.metadata.name);
      return Promise.reject(new KubeError(403, 'Forbidden', 'denied by policy'));
    },
  }));
  // The first attempt at starting etcd annotates the EtcdCluster, so its own write of status is a conflict.
  while (refused.length < 2) await reconcileOnce(state, refuse);
  const { lastTransitionTime } = settled(state, role);
  const failure = { reason: 'StepFailed', message: expect.stringContaining('denied by policy'), lastTransitionTime };
  for (const end = state.now + 300_000; state.now < end; sleep(simulation, 3000)) {
    expect(settled(state, role)).toMatchObject(failure);
    await reconcileOnce(state, refuse);
  }
  expect(new Set(refused).size).toBeGreaterThan(2);
  expect(await converge(simulation)).toBe('converged');
  expect(settled(state, role).status).toBe('True');
});

test('taints that Cluster API refuses are reported, and keep no machine from being created', async () => {
  const simulation = await after('etcd=1 cp=1; set cp replicas 2');
  const { state } = simulation;
  const taints = [{ key: 'a', effect: 'NoSchedule', propagation: 'Always' }];
  changeSpec(state, 'cp', { machineTemplate: { spec: { taints } } });
  const refusal = failWith(new KubeError(422, 'Invalid', 'Machine is invalid: spec.taints: Forbidden'));
  const refuse = withKube((kube) => ({
    create: (kind, draft) => (draft.spec?.taints ? refusal() : kube.create(kind, draft)),
    patch: (kind, key, patch, part) => (patch.spec?.taints ? refusal() : kube.patch(kind, key, patch, part)),
  }));
  for (const end = state.now + 60_000; state.now < end; sleep(simulation, 3000)) await reconcileOnce(state, refuse);
  expect(machinesOf(state, 'cp').map(({ spec }) => spec.taints)).toEqual([undefined, undefined]);
  expect(settled(state, 'cp')).toMatchObject({ reason: 'StepFailed', message: expect.stringContaining('spec.taints') });
});

test('status names a step only while etcd puts it off, and a brief step is no reason to write', async () => {
  const { state } = await after('etcd=1 cp=1; set etcd version 3.6.5; until sign-certificate');
  const refuse = withEtcd(() => ({ addLearner: failWith(new EtcdRefusal('not now')) }));
  const show = (reason, observedGeneration = objectOf(state, 'etcd').metadata.generation) => {
    const conditions = objectOf(state, 'etcd').status.conditions.map((condition) =>
      condition.type === 'Settled' ? { ...condition, reason, observedGeneration } : condition,
    );
    amend(state, objectOf(state, 'etcd'), { status: { conditions } });
  };
  // The claim is lost, so nothing changes from one pass to the next.
  const losesClaim = withKube((kube) => ({
    replace: (kind, object, part) =>
      object.data?.['record.json'].includes('"pending"')
        ? Promise.reject(new KubeError(409, 'Conflict', 'losesClaim'))
        : kube.replace(kind, object, part),
  }));
  while ((await reconcileOnce(state, losesClaim)).kind === 'stepped');
  const shownAfter = async (change, ...shown) => {
    show(...shown);
    await reconcileOnce(state, change);
    return settled(state, 'etcd').reason;
  };
  expect(await shownAfter(losesClaim, 'MachineBooting')).toBe('MachineBooting');
  expect(await shownAfter(losesClaim, 'MachineBooting', 1)).toBe('Reconciling');
  expect(await shownAfter(losesClaim, 'StepFailed')).toBe('Reconciling');
  expect(await shownAfter(losesClaim, 'TemplateNotFound')).toBe('Reconciling');
  expect(await shownAfter(losesClaim, 'PromoteLearner')).toBe('Reconciling');
  await reconcileOnce(state, refuse);
  expect(await shownAfter(refuse, 'MachineBooting')).toBe('AddLearner');
});

test('a new Machine owns its parts before Cluster API looks at it', async () => {
  const { state } = await after('cp=1; set cp version v1.34.3');
  const drafts = [];
  const spy = withKube((kube) => ({
    create: (kind, draft) => (drafts.push({ ...draft, kind: kind.kind }), kube.create(kind, draft)),
  }));
  while ((await reconcileOnce(state, spy)).kind === 'stepped');
  const { name } = drafts.find(({ kind }) => kind === 'Machine').metadata;
  const parts = drafts.filter(({ kind, metadata }) => kind !== 'Machine' && metadata.name === name);
  const owners = parts.map((part) => find(state, part, name).metadata.ownerReferences);
  expect(owners).toMatchObject(Array(2).fill([{ kind: 'Machine', name, controller: true }]));
});

test('a learner that follows no leader is not promoted, however far it has come', async () => {
  const { state } = await after('etcd=1 cp=1; set etcd version 3.6.5; until etcd-3 catches up');
  const cut = withEtcd((etcd) => ({
    status: () => etcd.status().then((own) => (own.learner ? { ...own, leader: undefined } : own)),
  }));
  expect(await reconcileOnce(state, cut)).toMatchObject({ kind: 'waiting' });
  expect(await reconcileOnce(state)).toEqual({ kind: 'stepped', step: 'promote-learner' });
});

test.each([
  ['the best successor when one request is lost', 1, 1],
  ['a second successor when the first does not take over', 2, 2],
])('leadership goes to %s', async (_, failures, successors) => {
  const simulation = await after('etcd=3 cp=1; delete leader; until publish-endpoints');
  const asked = [];
  const flaky = withEtcd((etcd) => ({
    moveLeader: (to) => (asked.push(to) <= failures ? Promise.reject(new Error('timed out')) : etcd.moveLeader(to)),
  }));
  await perform(simulation, 'until cp-4 is gone').then(() => perform(simulation, 'elect etcd-1'));
  for (let attempts = 0; attempts < 5 && asked.length === 0; attempts++) await reconcileOnce(simulation.state, flaky);
  expect(new Set(asked).size).toBe(successors);
  expect(etcdOf(simulation).leader).toBe(asked[failures]);
});

test('when most members match no Machine, nothing is touched', async () => {
  const simulation = await after('etcd=3 cp=1');
  const { state } = simulation;
  for (const [index, name] of ['etcd-1', 'etcd-2'].entries()) {
    const addresses = [{ type: 'InternalIP', address: `10.7.0.${index}` }];
    amend(state, find(state, { kind: 'Machine' }, serverFor(state, name).machine), { status: { addresses } });
  }
  await perform(simulation, 'wait 600');
  expect(settled(state, 'etcd').reason).toBe('MembersUnmatched');
  expect(etcdOf(simulation).members).toHaveLength(3);
  expect(all(state, { kind: 'Machine' }).filter(({ metadata }) => metadata.deletionTimestamp)).toEqual([]);
});

test.each([
  [{}, 'v1.34.3'],
  [{ [ANNOTATION.skipKubeProxy]: '' }, 'v1.33.4'],
])('with the annotations %j, kube-proxy ends at %s', async (annotations, tag) => {
  const simulation = await after('cp=1; set cp version v1.34.3');
  amend(simulation.state, objectOf(simulation.state, 'cp'), { metadata: { annotations } });
  await perform(simulation, 'wait 600');
  expect(settled(simulation.state, 'cp').status).toBe('True');
  expect(simulation.state.workload.DaemonSet[0].spec.template.spec.containers[0].image).toBe(
    `registry.k8s.io/kube-proxy:${tag}`,
  );
});

test.each([
  ['apiserver-etcd-client', 547.5, 'kubeconfig'],
  ['kubeconfig', 182.5, 'apiserver-etcd-client'],
])("%s is renewed after %d days, unless it is a person's", async (purpose, days, other) => {
  const outcomeAt = async (day, theirs) => {
    const { state } = await after('etcd=1 cp=1');
    const secret = (name) => find(state, SECRETS, `demo-${name}`);
    for (const server of state.servers) changeServer(state, server, { expiresAt: state.now + 9999 * DAY });
    await reconcileOnce(state);
    for (const name of theirs) amend(state, secret(name), { metadata: { labels: { [LABEL.managedBy]: null } } });
    state.now = validityOf(secretText(secret('apiserver-etcd-client'), 'tls.crt')).notBefore + day * DAY;
    const { step } = await reconcileOnce(state);
    // The member's own renewal is due by then, and comes after any Secret's.
    return step === 'renew-certificate' ? undefined : step;
  };
  expect(await outcomeAt(days - 1, [other])).toBeUndefined();
  expect(await outcomeAt(days + 1, [other])).toBe('issue-secret');
  expect(await outcomeAt(days + 1, [other, purpose])).toBeUndefined();
});

test('a renewed kubeconfig keeps the proxy-url that a person added', async () => {
  const { state } = await after('etcd=1 cp=1');
  const secret = find(state, SECRETS, 'demo-kubeconfig');
  const value = secretText(secret, 'value').replace('server:', 'proxy-url: socks5://proxy.test:1080\n      server:');
  amend(state, secret, { stringData: { value } });
  const renewed = await secretData('kubeconfig', await observe(modelClients(state), KEY));
  expect(parseKubeConfig(renewed.value).proxy.href).toBe('socks5://proxy.test:1080');
});

test('a proxy that gives no connection is named in status, and the API is not reported as down', async () => {
  const { state } = await after('etcd=1 cp=1');
  const fail = () => Promise.reject(new Error('no answer', { cause: new ProxyError('the proxy gave no connection') }));
  const workload = () => ({ get: fail, getMetadata: fail, list: fail });
  await reconcileOnce(state, (clients) => ({ ...clients, workload }));
  expect(findCondition(objectOf(state, 'cp'), 'Available').status).toBe('Unknown');
  expect(settled(state, 'cp').message).toContain('the proxy gave no connection');
});

test('CoreDNS gets a new image only once a person has made the Corefile fit for it', async () => {
  const { state } = await after('cp=1');
  const template = { spec: { containers: [{ name: 'coredns', image: 'r.test/coredns:v1.12.1' }] } };
  create(state, ADDONS.coredns, { metadata: { name: 'coredns' }, spec: { template } }, 'workload');
  const data = (rule) => ({ Corefile: `.:53 {\n  header {\n    ${rule}\n  }\n}\n` });
  create(state, CONFIG_MAPS, { metadata: COREDNS_CONFIG, data: data('set ra') }, 'workload');
  const clusterConfiguration = { dns: { imageTag: 'v1.13.1' } };
  amend(state, objectOf(state, 'cp'), { spec: { kubeadmConfigSpec: { clusterConfiguration } } });
  const imageAtRest = async () => {
    while ((await reconcileOnce(state)).kind === 'stepped');
    return find(state, ADDONS.coredns, 'coredns', 'workload').spec.template.spec.containers[0].image;
  };
  expect(await imageAtRest()).toBe('r.test/coredns:v1.12.1');
  expect(settled(state, 'cp').reason).toBe('CoreDNSUpdateBlocked');
  expect(settled(state, 'cp').message).toContain('line 3 has "set": write "response" before it');
  await modelClients(state)
    .workload({})
    .patch(CONFIG_MAPS, COREDNS_CONFIG, { data: data('response set ra') });
  expect(await imageAtRest()).toBe('r.test/coredns:v1.13.1');
  expect(settled(state, 'cp').status).toBe('True');
});

test('with a watch filter, a cluster is managed only if both objects have the label, which new machines inherit', async () => {
  const { state } = await after('new etcd=1 cp=1');
  const label = (role, value) =>
    amend(state, objectOf(state, role), { metadata: { labels: { [WATCH_FILTER]: value } } });
  const outcome = () => reconcileOnce(state, (clients) => ({ ...clients, watchFilter: 'blue' }));
  expect(await outcome()).toEqual({ kind: 'gone' });
  label('cp', 'green');
  expect(await outcome()).toEqual({ kind: 'gone' });
  label('etcd', 'blue');
  expect((await outcome()).error).toContain(`lacks the label ${WATCH_FILTER}=blue`);
  expect(objectOf(state, 'etcd').metadata.finalizers).toBeUndefined();
  label('cp', 'blue');
  while ((await outcome()).kind === 'stepped');
  expect(machinesOf(state, 'etcd').map(({ metadata }) => metadata.labels[WATCH_FILTER])).toEqual(['blue']);
});

test('a machine that restarts the control plane does not need every member to answer, and keeps the data', async () => {
  const { state } = await after('etcd=1 cp=1; stop cp-2; until create-control-plane-machine');
  expect(secretText(find(state, SECRETS, `${machinesOf(state, 'cp')[0].metadata.name}-bootstrap`), 'value')).toMatch(
    /ignorePreflightErrors:\s+- ExternalEtcdVersion[^]+--skip-phases='upload-config,/,
  );
});

test('a CA that a person replaces before the first API server gets a kubeconfig of its own, and later does not', async () => {
  const stringData = tlsData(await createCa('theirs'));
  const follows = async (lines) => {
    const { state } = await after(lines);
    amend(state, find(state, SECRETS, 'demo-ca'), { stringData });
    for (let attempts = 0; attempts < 3; attempts++) await reconcileOnce(state);
    const kubeconfig = parseKubeConfig(secretText(find(state, SECRETS, 'demo-kubeconfig'), 'value'));
    return Buffer.from(kubeconfig.getCurrentCluster().caData, 'base64').toString() === stringData['tls.crt'];
  };
  expect(await follows('new etcd=3 cp=1; break-next-machine hangs; wait 20')).toBe(true);
  expect(await follows('etcd=1 cp=1')).toBe(false);
});
