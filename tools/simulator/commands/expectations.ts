import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { z } from 'zod';
import { STEPS } from '../../../functions/steps.ts';
import { KUBEADM_CONFIGS, MACHINES, UP_TO_DATE } from '../../../lib/api/cluster-api.ts';
import { ETCD_BACKUPS, type EtcdBackup } from '../../../lib/api/etcd-backup.ts';
import { ETCD_RESTORES, type EtcdRestore } from '../../../lib/api/etcd-restore.ts';
import { ANNOTATION, GROUP } from '../../../lib/api/names.ts';
import { parseSegmentName } from '../../../lib/backup/changes/names.ts';
import { findCondition, hasAnnotation, type Condition, type KubeObject } from '../../../lib/kube/objects.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { CERTIFICATE_EXPECTATIONS } from './certificates.ts';
import { perform } from './perform.ts';
import { plainNames } from '../cluster/plain-names.ts';
import { kubeadmConfigIn } from '../../model/boot.ts';
import { memberOn } from '../../model/etcd.ts';
import { all } from '../../model/objects.ts';
import { endpointAt, type State } from '../../model/state.ts';
import { storedScripts } from '../../model/storage.ts';
import { isApiUp, etcdBehind } from '../../model/workload.ts';
import {
  etcdOf,
  machinesOf,
  memberRole,
  objectOf,
  present,
  reporterOf,
  roleOf,
  ROLES,
  serverFor,
  serversOf,
  shortName,
} from '../cluster/queries.ts';
import { linesOf } from '../engine/simulation.ts';
import { command, commandWithList, Count, Role } from './command.ts';
import { FORWARDER_EXPECTATIONS } from './forwarders.ts';
import { MAINTENANCE_EXPECTATIONS } from './maintenance.ts';
import { ROTATION_EXPECTATIONS } from './rotation.ts';
import { TURN_EXPECTATIONS } from './turns.ts';
import { WORKLOAD_EXPECTATIONS } from './workload.ts';

const Word = z.string();
const Request = z.enum([ETCD_BACKUPS.kind, ETCD_RESTORES.kind]);

const namesOf = (objects: readonly KubeObject[]): string[] => objects.map(({ metadata }) => shortName(metadata.name));
const requestsOf = (state: State, kind: string): readonly (EtcdBackup | EtcdRestore)[] => all(state, { kind });

/** `subject` is a role, or `EtcdRestore`. */
function conditionOf(state: State, subject: string, type: string): Condition {
  const object = subject === 'etcd' || subject === 'cp' ? reporterOf(state, subject) : all(state, ETCD_RESTORES)[0];
  return present(findCondition(object, type), `the condition ${type}`);
}

function assertIncludes(text: string | undefined, words: string[]): void {
  assert(words.length > 0 && text?.includes(words.join(' ')), `the text is: ${text}`);
}

/** What a scenario can say after `expect`. The invariants are checked throughout, and need no mention. */
export const EXPECTATIONS = {
  ...CERTIFICATE_EXPECTATIONS,
  ...FORWARDER_EXPECTATIONS,
  ...MAINTENANCE_EXPECTATIONS,
  ...ROTATION_EXPECTATIONS,
  ...TURN_EXPECTATIONS,
  ...WORKLOAD_EXPECTATIONS,
  /** How many times a step has been completed. */
  steps: command([z.enum(Object.keys(STEPS)), Count], (simulation, step, count) =>
    assert.equal(linesOf(simulation).filter((line) => line.step === step).length, count),
  ),
  /** These first appear in this order. Each is a step, or part of a line with `_` for a space. */
  order: commandWithList([], (simulation, parts) => {
    const lines = linesOf(simulation);
    const placeOf = (part: string): number =>
      lines.findIndex(({ step, text }) => step === part || text.includes(part.replaceAll('_', ' ')));
    const seen = parts.filter((part) => placeOf(part) >= 0).sort((a, b) => placeOf(a) - placeOf(b));
    assert.deepEqual(seen, parts);
  }),
  /** How many machines of this role have been powered on. */
  created: command([Role, Count], (simulation, role, count) => {
    const pattern = new RegExp(`-${role}-\\d+ is powered on`);
    assert.equal(linesOf(simulation).filter(({ text }) => pattern.test(text)).length, count);
  }),
  /** How many Machines of this role there are. */
  count: command([Role, Count], ({ state }, role, count) => assert.equal(machinesOf(state, role).length, count)),
  machines: commandWithList([Role], ({ state }, names, role) =>
    assert.deepEqual(namesOf(machinesOf(state, role)), names),
  ),
  'kubeadm-configs': commandWithList([], ({ state }, names) =>
    assert.deepEqual(namesOf(all(state, KUBEADM_CONFIGS)), names),
  ),
  /** A learner has a `?` in front. */
  members: commandWithList([], (simulation, names) => {
    const { members } = present(etcdOf(simulation), 'etcd');
    const listed = members.map(({ name, learner }) => `${learner ? '?' : ''}${shortName(name) || 'unstarted'}`);
    assert.deepEqual(listed, names);
  }),
  published: commandWithList([], ({ state }, names) => {
    const endpoints = names.map((name) => endpointAt(present(serverFor(state, name), name).address));
    assert.deepEqual(objectOf(state, 'etcd')?.status?.endpoints, endpoints);
  }),
  /** This server serves. Without a name, the workload's API does. */
  serving: command([Word.optional()], ({ state }, name) => {
    const server = name && present(serverFor(state, name), name);
    assert(
      server ? (server.role === 'cp' ? etcdBehind : memberOn)(state, server) : isApiUp(state),
      'it does not serve',
    );
  }),
  /** The reason of `Settled`. */
  reason: command([Role, Word], ({ state }, role, reason) =>
    assert.equal(conditionOf(state, role, 'Settled').reason, reason),
  ),
  /** The status of `Available`. */
  available: command([Role, Word], ({ state }, role, status) =>
    assert.equal(conditionOf(state, role, 'Available').status, status),
  ),
  condition: command([Role.or(z.literal(ETCD_RESTORES.kind)), Word, Word], ({ state }, subject, type, reason) =>
    assert.equal(conditionOf(state, subject, type).reason, reason),
  ),
  /** The message of a condition has these words. */
  message: commandWithList([Role, Word], ({ state }, words, role, type) =>
    assertIncludes(plainNames(conditionOf(state, role, type).message ?? ''), words),
  ),
  /** The Machines whose `UpToDate` condition is false. */
  outdated: commandWithList([Role], ({ state }, names, role) => {
    const marked = machinesOf(state, role).filter((each) => findCondition(each, UP_TO_DATE)?.status === 'False');
    assert.deepEqual(namesOf(marked), names);
  }),
  zones: commandWithList([Role], ({ state }, zones, role) => {
    const used = machinesOf(state, role).map(({ spec }) => spec.failureDomain ?? '');
    assert.deepEqual(used.sort(), zones);
  }),
  /** The phases of the EtcdBackups or the EtcdRestores, oldest first. */
  phases: commandWithList([Request], ({ state }, phases, kind) => {
    const reported = requestsOf(state, kind).map(({ status }) => status?.phase);
    assert.deepEqual(reported, phases);
  }),
  /** How many backups are in the storage. */
  stored: command([Count], ({ state }, count) => assert.equal(state.bucket?.length ?? 0, count)),
  /** How many restore scripts are in the storage. */
  scripts: command([Count], ({ state }, count) => assert.equal(storedScripts(state).length, count)),
  /** Each Machine has the label of its role. */
  labelled: command([], ({ state }) => {
    for (const role of ROLES) {
      for (const { metadata } of machinesOf(state, role)) assert.equal(roleOf({ labels: metadata.labels }), role);
    }
  }),
  /** The reason of `Settled` on the neighbour's EtcdCluster. */
  neighbour: command([Word], ({ neighbour }, reason) =>
    assert.equal(findCondition(neighbour, 'Settled')?.reason, reason),
  ),
  /** The version and the template of every server of this role. */
  runs: command([Role, Word, Word], ({ state }, role, version, template) => {
    const running = new Set(serversOf(state, role).map((server) => `${server.version} ${server.template}`));
    assert.deepEqual([...running], [`${version} ${template}`]);
  }),
  /** What status offers to recover from: `member`, `backup`, both or neither. */
  choices: commandWithList([], ({ state }, sources) => {
    const { choices = [] } = present(reporterOf(state, memberRole(state))?.status, "etcd's status").recovery ?? {};
    const offered = choices.map(({ member, time }) => (member ? 'member' : time ? 'time' : 'backup'));
    assert.deepEqual(offered, sources);
  }),
  /** Over so many seconds, Quorate writes nothing but the log of changes. */
  quiet: command([Count], async (simulation, seconds) => {
    const { writes } = simulation;
    await perform(simulation, `wait ${seconds}`);
    assert.equal(simulation.writes, writes);
  }),
  /** The oldest segment of the log of changes is at most so many seconds old. */
  'oldest-segment': command([Count], ({ state }, seconds) => {
    const times = Object.keys(state.objects ?? {}).flatMap((key) => parseSegmentName(basename(key))?.time ?? []);
    assert.ok(
      times.length > 0 && state.now - Math.min(...times) <= 1000 * seconds,
      `${state.now - Math.min(...times)} ms`,
    );
  }),
  /** The revision of the data that the etcd in use was started from. */
  'restored-from': command([Count], (simulation, revision) => assert.equal(etcdOf(simulation)?.restoredFrom, revision)),
  nodes: commandWithList([], ({ state }, names) => {
    const registered = state.nodes.map(({ machine }) => shortName(machine));
    assert.deepEqual(registered, names);
  }),
  /** No Machine or Secret has Quorate's hook, or an owner of one of Quorate's kinds. */
  orphaned: command([], ({ state }) => {
    const isTied = (object: KubeObject): boolean | undefined =>
      hasAnnotation(object, ANNOTATION.memberHook) ||
      object.metadata.ownerReferences?.some(({ apiVersion }) => apiVersion.startsWith(GROUP));
    assert.deepEqual(namesOf([...all(state, MACHINES), ...all(state, SECRETS)].filter(isTied)), []);
  }),
  /** How many etcd clusters have ever been started. */
  'etcd-clusters': command([Count], ({ state }, count) => assert.equal(state.etcds.length, count)),
  'kubeadm-config': commandWithList([], ({ state }, words) => assertIncludes(kubeadmConfigIn(state), words)),
  /** So many faults have struck, and no other is planned. */
  faults: command([Count], ({ faults, plannedFault }, count) =>
    assert.deepEqual([faults, plannedFault], [count, undefined]),
  ),
  limit: commandWithList([], ({ limits }, words) =>
    assert(limits.includes(`limit: ${words.join(' ')}`), `the limits that were met are [${limits.join(', ')}]`),
  ),
};
