import { resourceOf } from '../../../functions/effects/step.ts';
import { managedControlPlane } from '../../../functions/model/world.ts';
import type { ClusterView } from '../../../functions/view/cluster-view.ts';
import { KEY_TITLES, SKIP_WAIT_ANNOTATION, type RotatedKey, type RotationRequest } from '../../../lib/api/rotation.ts';
import { SECRETS } from '../../../lib/kube/resources.ts';
import { UserError } from '../../../lib/process/errors.ts';
import { describeRotation } from '../output/status-text.ts';
import { print, printNote } from '../output/terminal.ts';
import { isConfirmed } from './confirm.ts';
import { EXIT, type ExitOf } from './exit-codes.ts';
import { poll, skipRepeats, type Waiting } from './poll.ts';
import {
  isUnderWay,
  requestToStart,
  requestToUndo,
  specPatches,
  targetsOf,
  type KeyChoice,
  type Target,
} from './rotation-requests.ts';
import { findOwners, type Owners, type Session } from './session.ts';
import { readSelected } from './status.ts';

/** This command only writes `spec.rotation`, and follows what the workers do. Run again, it follows the same rotation. */

interface Options extends Waiting {
  cluster: string;
  ca: KeyChoice[];
  fromSecret?: string;
  undo?: boolean;
  skipWorkload?: boolean;
  yes?: boolean;
}

const CONSEQUENCES: Record<RotatedKey, string> = {
  etcd: "Your own clients of etcd need the new CA's certificate, and new client certificates.",
  ca: 'It waits twice for you to replace the worker nodes. Copies of the kubeconfig stop working, so fetch them again.',
  proxy: 'Aggregated API servers get the new CA from the ConfigMap extension-apiserver-authentication.',
  sa: 'It waits once for you to restart the Pods and to create token Secrets again. All old tokens stop working.',
};

export async function rotate(session: Session, options: Options): Promise<ExitOf<'rotate'>> {
  const { cluster, ca, undo, skipWorkload } = options;
  const owners = await findOwners(session, cluster);
  const all = targetsOf(cluster, owners, ca);
  // While some of the keys are being rotated, `all` stands for those, so that the others are not rotated twice.
  const targets = ca.includes('all') && all.some(isUnderWay) ? all.filter(isUnderWay) : all;
  const leftOut = undo || skipWorkload ? [] : all.filter((each) => !targets.includes(each));
  if (leftOut.length > 0) {
    const flag = `--ca ${leftOut.map(({ key }) => key).join(',')}`;
    printNote([`Some keys are being rotated already, so this only follows those. For the others, use ${flag}.`]);
  }
  const isAccepted = skipWorkload
    ? await skipWait(session, owners, targets, options)
    : await request(session, undo ? changesToUndo(targets) : await changesToStart(session, targets, options), options);
  if (!isAccepted) return EXIT.declined;
  return options.wait ? follow(session, targets, options) : EXIT.ok;
}

type Change = [Target, RotationRequest];

function changesOf(targets: Target[], requestFor: (target: Target) => RotationRequest | undefined): Change[] {
  return targets.flatMap((target): Change[] => {
    const wanted = requestFor(target);
    return wanted ? [[target, wanted]] : [];
  });
}

const changesToUndo = (targets: Target[]): Change[] => changesOf(targets, requestToUndo);

async function changesToStart(session: Session, targets: Target[], options: Options): Promise<Change[]> {
  const { fromSecret: name, ca } = options;
  if (name !== undefined && (ca.length > 1 || ca.includes('all')))
    throw new UserError('--from-secret supplies one key, so give --ca one name. Run the command once for each key.');
  const changes = changesOf(targets, (target) => requestToStart(target, name));
  const { kube, namespace } = session;
  // The workers check its content, so a person who may not read Secrets can still go on.
  const exists = (secret: string): Promise<unknown> =>
    kube.getMetadata(SECRETS, { namespace, name: secret }).catch(() => true);
  if (name !== undefined && changes.length > 0 && !(await exists(name)))
    throw new UserError(`There is no Secret ${name} in namespace ${namespace}. It needs tls.crt and tls.key.`);
  return changes;
}

async function request({ kube }: Session, changes: Change[], { cluster, undo, yes }: Options): Promise<boolean> {
  if (changes.length === 0) return true;
  const paused = changes.find(([{ owner }]) => owner.spec.rollout?.paused);
  if (paused && !undo)
    throw new UserError(`The rollout of ${cluster} is paused. Run \`quorate rollout resume ${cluster}\` first.`);
  const titles = changes.map(([{ key }]) => KEY_TITLES[key]).join(', ');
  printNote(
    undo
      ? [`This takes back the rotation of ${titles}, which replaces the machines of ${cluster} up to twice.`]
      : [
          `This rotates ${titles}, which replaces the machines of ${cluster} three times.`,
          ...changes.map(([{ key }]) => `  For ${KEY_TITLES[key]}: ${CONSEQUENCES[key]}`),
        ],
  );
  if (!yes && !(await isConfirmed(cluster))) return false;
  for (const [owner, spec] of specPatches(changes)) {
    await kube.patch(resourceOf(owner), owner.metadata, { spec });
    print([`${owner.kind} ${owner.metadata.name} changed`]);
  }
  return true;
}

async function skipWait(session: Session, owners: Owners, targets: Target[], options: Options): Promise<boolean> {
  const controlPlane = managedControlPlane(owners);
  const latest = targets
    .flatMap(({ status }) => status?.workloadCutoff ?? [])
    .sort()
    .at(-1);
  if (!controlPlane || latest === undefined)
    throw new UserError('That rotation is not waiting for worker nodes, Pods or token Secrets.');
  printNote([`The rotation goes on, and worker nodes, Pods and tokens created until ${latest} may stop working.`]);
  if (!options.yes && !(await isConfirmed(options.cluster))) return false;
  const metadata = { annotations: { [SKIP_WAIT_ANNOTATION]: latest } };
  await session.kube.patch(resourceOf(controlPlane), controlPlane.metadata, { metadata });
  print([`${controlPlane.kind} ${controlPlane.metadata.name} changed`]);
  return true;
}

async function follow(session: Session, chosen: Target[], options: Options): Promise<ExitOf<'rotate'>> {
  const { cluster, undo, timeout } = options;
  const keys = chosen.map(({ key }) => key);
  const read = async (): Promise<[Target[], ClusterView]> => {
    const targets = targetsOf(cluster, await findOwners(session, cluster), keys);
    return [targets, (await readSelected(session, { cluster }))[0] as ClusterView];
  };
  const show = skipRepeats((text) => print(text.split('\n')));
  for await (const [targets, view] of poll(read, timeout)) {
    const isSeen = !view.waits.some(({ reason }) => reason === 'NotObserved');
    if (isSeen && !targets.some(isUnderWay)) return reportEnd(chosen, targets, options);
    const [first] = view.waits;
    const rotations = view.rotations.filter(({ key }) => keys.includes(key));
    const remedy = first?.needs === 'time' ? '' : ` ${first?.remedy ?? ''}`;
    const cause = view.stale ?? first;
    const lines = rotations.map((rotation) => `${rotation.title}: ${describeRotation(rotation)}`);
    show([...lines, ...(cause ? [`  ${cause.reason}: ${cause.message}${remedy}`] : [])].join('\n'));
    if (
      !undo &&
      first?.reason === 'RotationBlocked' &&
      rotations.some(({ message }) => message.includes(first.message))
    )
      return EXIT.unsuccessful;
  }
  printNote(['The time ran out, and the rotation goes on. Run the same command again to follow it.']);
  return EXIT.timedOut;
}

/** Someone else may have taken the rotation back meanwhile, or its old key may have been dropped just before `--undo`. */
function reportEnd(before: Target[], after: Target[], { cluster, undo = false }: Options): ExitOf<'rotate'> {
  const results = after.map(({ key, status }, index) => {
    const was = before[index]?.status;
    const isNew = was?.phase === 'DropOld' || (status?.generation ?? 0) > (was?.generation ?? 0);
    print([`The rotation of ${KEY_TITLES[key]} ${isNew ? 'is complete' : 'has been taken back'}.`]);
    return isNew;
  });
  if (results.includes(true))
    printNote([
      `Earlier backups hold the old keys, which \`quorate recover\` would bring back. Run \`quorate backup ${cluster}\`.`,
    ]);
  return results.includes(undo) ? EXIT.unsuccessful : EXIT.ok;
}
