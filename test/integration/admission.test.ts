import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { validateControlPlane } from '../../functions/admission/validation/control-plane.ts';
import { validateEtcdCluster } from '../../functions/admission/validation/etcd-cluster.ts';
import { reconcile } from '../../functions/reconcile/reconcile.ts';
import { CLUSTERS, MACHINES } from '../../lib/api/cluster-api.ts';
import { CONTROL_PLANES, specEndpoints } from '../../lib/api/control-plane.ts';
import { quorateCrds } from '../../lib/api/crds.ts';
import { ETCD_CLUSTERS } from '../../lib/api/etcd-cluster.ts';
import { ANNOTATION, API_VERSION, FINALIZER } from '../../lib/api/names.ts';
import { API_SERVER_OWNED_FLAGS, ETCD_OWNED_FLAGS, STACKED_ETCD_OWNED_FLAGS } from '../../lib/api/owned-flags.ts';
import { webhookConfigurations } from '../../lib/api/webhook-registration.ts';
import { clientUrl } from '../../lib/etcd/endpoints.ts';
import { ownerReference } from '../../lib/kube/objects.ts';
import { CRDS, resource } from '../../lib/kube/resources.ts';
import { startWebhook } from '../../services/webhook/webhook.ts';
import { liveClients } from '../../services/worker/clients.ts';
import { clusterApiCrds } from '../../tools/sandbox/crds/cluster-api.ts';
import { providerCrds } from '../../tools/sandbox/crds/provider.ts';
import { chartAccounts } from '../../tools/sandbox/management/accounts.ts';
import { machineOf } from '../support/objects/admission.ts';
import {
  cluster,
  controlPlane,
  etcdCluster,
  external,
  machineTemplate,
  managed,
} from '../support/objects/api-objects.ts';
import { eventually, memoryLog, startKubernetes } from '../support/programs/backing-services.ts';

/** The rules as a real API server applies them: first the CRDs' alone, then with the webhook. */

const { log } = memoryLog();
let k8s, kube, kubectl, webhook;

const named = (name) => ({ namespace: 'default', name });
const kindOf = ({ apiVersion, kind }) => resource(apiVersion, kind);
const create = (object) => kube.create(kindOf(object), object);
const patch = (object, change, subresource?) => kube.patch(kindOf(object), object.metadata, change, subresource);
const rehearse = (object) => kubectl('create --dry-run=server -f -', object);
const serve = (port) => startWebhook({ ...k8s.webhook, kubeconfig: k8s.webhookKubeconfig, port }, log);
const kubeadm = (clusterConfiguration) => ({ kubeadmConfigSpec: { clusterConfiguration } });
const flag = (name) => ({ extraArgs: [{ name, value: 'x' }] });
const noSurge = { rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0 } } } };

const s3 = { bucket: 'backups', credentialsSecretRef: { name: 'storage' } };
const held = (name) => ({ name, finalizers: [FINALIZER] });
const OLD = [
  controlPlane(
    { version: '1.33', replicas: 2, ...noSurge, ...kubeadm({ apiServer: flag('etcd-servers') }) },
    held('old'),
  ),
  etcdCluster(
    {
      clusterName: 'old',
      replicas: 2,
      extraArgs: [...flag('name').extraArgs, ...flag('quota-backend-bytes').extraArgs],
      backup: { storage: { s3 } },
    },
    held('old'),
  ),
  controlPlane(kubeadm({ etcd: { local: {}, external: { endpoints: ['http://B:2379/'] } } }), held('plain')),
];

async function installCrds(reviver?) {
  for (const crd of quorateCrds()) {
    const { versions } = JSON.parse(JSON.stringify(crd.spec), reviver);
    await kube.patch(CRDS, crd.metadata, { spec: { versions } });
  }
}

async function addMachine(owner, number) {
  const { name } = owner.metadata;
  const { status, ...machine } = machineOf(owner, number, {
    cluster: name,
    ownerReferences: [ownerReference(owner, 'controller')],
  });
  await patch(await create(machine), { status }, 'status');
}

/** The sandbox's stand-in for Cluster API knows no ClusterClass and no topology. */
function openCrd(kind, plural) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1beta2', served: true, storage: true, schema }];
  const spec = { group: 'cluster.x-k8s.io', scope: 'Namespaced', names: { kind, plural }, versions };
  return { metadata: { name: `${plural}.${spec.group}` }, spec };
}

beforeAll(async () => {
  k8s = await startKubernetes();
  ({ kube, kubectl } = k8s);
  const withClasses = [openCrd('Cluster', 'clusters'), openCrd('ClusterClass', 'clusterclasses')];
  const others = clusterApiCrds().filter(({ spec }) => spec.names.kind !== 'Cluster');
  await Promise.all([...withClasses, ...others, ...providerCrds()].map((crd) => kube.create(CRDS, crd)));
  await installCrds((key, value) => (key === 'x-kubernetes-validations' || key === 'pattern' ? undefined : value));
  await Promise.all(OLD.map((object) => eventually(() => create(object))));
  await installCrds();
  for (const object of [controlPlane({ replicas: 2 }), etcdCluster({ replicas: 2 })])
    await eventually(() => expect(rehearse(object)).rejects.toThrow('must be odd'));
});
afterAll(async () => {
  await k8s?.remove();
  await webhook?.close();
});

describe('the CRDs alone', () => {
  const elsewhere = { spec: { infrastructureRef: { ...machineTemplate.spec.infrastructureRef, namespace: 'other' } } };
  const fromSecret = (name) => ({
    bootstrap: { files: [{ path: '/a', contentFrom: { secret: { name, key: 'a' } } }] },
  });

  test.each([
    [controlPlane({ replicas: 4 }), /spec.replicas: .*4 must be odd.*Use 3 or 5/],
    [etcdCluster({ replicas: 2 }), /spec.replicas: .*2 must be odd.*Use 1 or 3/],
    [etcdCluster({ replicas: -1 }), /spec.replicas.*greater than or equal to 1/],
    [controlPlane(noSurge), /maxSurge: .*can't afford with replicas: 1/],
    [
      controlPlane({ rollout: { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 3 } } } }),
      /maxSurge: .*3 is more than stacked etcd can use/,
    ],
    [controlPlane(external(['http://a:2379'])), /endpoints: .*use https/],
    [controlPlane({ ...managed(), ...kubeadm({ etcd: { local: {} } }) }), /etcd.local: .*only for stacked etcd/],
    [controlPlane(kubeadm({ apiServer: flag('etcd-servers') })), /apiServer.extraArgs: .*can't set \[.*etcd-servers/],
    [controlPlane(kubeadm({ etcd: { local: flag('initial-cluster') } })), /local.extraArgs: .*\[.*initial-cluster/],
    [controlPlane(kubeadm({ apiServer: flag('etcd_servers') })), /apiServer.extraArgs: .*can't set \[.*etcd-servers/],
    [etcdCluster(flag('cert-file')), /spec.extraArgs: .*can't set \[.*cert-file/],
    [controlPlane({ etcdClusterRef: { name: 'demo', namespace: 'other' } }), /unknown field.*etcdClusterRef.namespace/],
    [etcdCluster({ machineTemplate: elsewhere }), /unknown field.*infrastructureRef.namespace/],
    [controlPlane({ stackedEtcd: { backup: { storage: {} } } }), /storage: .*exactly one of s3, azure and gcs/],
    [etcdCluster({ backup: { storage: { gcs: { bucket: 'backups' } } } }), /storage.gcs: .*or useCloudIdentity/],
    [etcdCluster(fromSecret('other/secret')), /secret.name: Invalid value: "other\/secret"/],
  ])('refuse a create: %$', async (object, message) => {
    await expect(create(object)).rejects.toThrow(message);
  });

  test('refuse a change of what is immutable', async () => {
    const plane = await create(controlPlane(kubeadm({ controlPlaneEndpoint: 'a:1' }), { name: 'fixed' }));
    const etcd = await create(etcdCluster({}, { name: 'fixed' }));
    const unset = await create(controlPlane({}, { name: 'unset' }));
    const moved = await create(controlPlane(kubeadm({ certificatesDir: '/a' }), { name: 'moved-certificates' }));
    // Writing the default, or leaving it out again, is no change.
    for (const certificatesDir of ['/etc/kubernetes/pki', null])
      await patch(unset, { spec: kubeadm({ certificatesDir }) });
    const changes = [
      [unset, kubeadm({ certificatesDir: '/b' }), "from '/etc/kubernetes/pki' to '/b'"],
      [moved, kubeadm({ certificatesDir: '/b' }), "from '/a' to '/b'"],
      [moved, kubeadm({ certificatesDir: null }), "from '/a' to '/etc/kubernetes/pki'"],
      [unset, kubeadm({ controlPlaneEndpoint: 'b:1' }), "from '' to 'b:1'"],
      [plane, managed(), "from 'stacked' to 'external'"],
      [plane, external(['https://a:2379']), "from 'stacked' to 'external'"],
      [plane, kubeadm({ controlPlaneEndpoint: 'b:1' }), "from 'a:1' to 'b:1'"],
      [plane, kubeadm({ controlPlaneEndpoint: null }), "from 'a:1' to ''"],
      [etcd, { clusterName: 'other' }, "from 'demo' to 'other'"],
    ];
    for (const [object, spec, message] of changes) await expect(patch(object, { spec })).rejects.toThrow(message);
  });

  test('refuse exactly the writes that the webhook expects them to refuse', async () => {
    const withEtcd = (etcd) => kubeadm({ etcd });
    const [https, http] = ['https', 'http'].map((scheme) => ({ endpoints: [`${scheme}://a:2379`] }));
    const topologies = [{}, managed(), withEtcd({ external: https })];
    const etcds = [
      ...topologies,
      withEtcd({ local: {} }),
      withEtcd({ external: http }),
      withEtcd({ external: https, local: {} }),
      { ...managed(), ...withEtcd({ local: {} }) },
    ];
    const sizes = [0, 1, 2, 3, 4].map((replicas) => ({ replicas }));
    const spellings = (flags) =>
      [...flags, 'v'].flatMap((name) => [name, name.replaceAll('-', '_'), `--${name}`]).map(flag);
    const [azure, gcs] = [{ account: 'company', container: 'backups' }, { bucket: 'backups' }];
    const logins = [{}, { credentialsSecretRef: s3.credentialsSecretRef }].flatMap((secret) =>
      [undefined, false, true].map((useCloudIdentity) => ({ ...secret, useCloudIdentity })),
    );
    const storages = [
      {},
      { s3, gcs: s3 },
      ...Object.entries({ s3: gcs, azure, gcs }).flatMap(([kind, place]) =>
        logins.map((login) => ({ [kind]: { ...place, ...login } })),
      ),
    ];
    const creates = [
      ...storages.map((storage) => etcdCluster({ backup: { storage } })),
      ...etcds.flatMap((etcd) =>
        sizes.flatMap((size) => [{}, noSurge].map((surge) => controlPlane({ ...etcd, ...size, ...surge }))),
      ),
      ...spellings(API_SERVER_OWNED_FLAGS).map((apiServer) => controlPlane(kubeadm({ apiServer }))),
      ...spellings(STACKED_ETCD_OWNED_FLAGS).map((local) => controlPlane(withEtcd({ local }))),
      ...[...sizes, ...spellings(ETCD_OWNED_FLAGS)].map((spec) => etcdCluster(spec)),
    ];
    const updates = topologies.flatMap((to) => topologies.map((from) => [controlPlane(to), controlPlane(from)]));
    const outcomes = new Set();
    for (const [index, [written, stored]] of [...creates.map((object) => [object]), ...updates].entries()) {
      const metadata = named(`case-${index}`);
      const existing = stored && (await create({ ...stored, metadata }));
      const write = existing
        ? kube.replace(kindOf(written), { ...existing, spec: written.spec })
        : create({ ...written, metadata });
      const refused = await write.then(
        () => false,
        (error) => (error.reason === 'Invalid' ? true : Promise.reject(error)),
      );
      const errors = (written.kind === 'EtcdCluster' ? validateEtcdCluster : validateControlPlane)(written, stored);
      expect(
        errors.some(({ inCrd }) => inCrd),
        JSON.stringify([written.spec, stored?.spec]),
      ).toBe(refused);
      outcomes.add(refused);
    }
    expect(outcomes).toEqual(new Set([true, false]));
  });

  test('check kubectl scale', async () => {
    await create(controlPlane({ replicas: 3, ...noSurge }, { name: 'stacked' }));
    await create(controlPlane({ replicas: 3, ...noSurge, ...managed() }, { name: 'external' }));
    await expect(kubectl('scale qcp/stacked --replicas=4')).rejects.toThrow('4 must be odd');
    await expect(kubectl('scale qcp/stacked --replicas=1')).rejects.toThrow("can't afford with replicas: 1");
    await kubectl('scale qcp/external --replicas=2');
  });

  test('tolerate a stored error while other fields change, but not a new one', async () => {
    for (const object of OLD) await patch(object, { spec: { remediation: { maxRetry: 1 } } });
    await expect(patch(OLD[0], { spec: { replicas: 4 } })).rejects.toThrow('4 must be odd');
  });
});

describe('with the webhook', () => {
  const plane = controlPlane({ replicas: 2, etcdClusterRef: { name: 'live' } }, { name: 'live' });
  const etcd = etcdCluster({ clusterName: 'live' }, { name: 'live' });

  /** Runs kubectl, and returns the warnings that it prints. */
  async function warningsOf(line, input?) {
    const { stderr } = await kubectl(`${line} --warnings-as-errors`, input).then(
      () => ({ stderr: '' }),
      (error) => error,
    );
    return stderr.split('\n').filter((each) => each.startsWith('Warning: '));
  }

  beforeAll(async () => {
    // The webhook has the rights that the chart gives it.
    const granted = chartAccounts().permissions.filter(
      ({ kind, metadata }) => kind.startsWith('Cluster') && metadata.name === 'quorate-webhook',
    );
    await Promise.all(granted.map(create));
    webhook = await serve(0);
    await Promise.all(webhookConfigurations(webhook.url, k8s.caCert).map(create));
    await eventually(async () => {
      expect(await kubectl('create --dry-run=server -o yaml -f -', etcdCluster())).toContain('replicas: 1');
      await expect(rehearse(controlPlane(external()))).rejects.toThrow('is empty');
    });
    await eventually(() => create(cluster('live', 'live')));
    for (const owner of await Promise.all([plane, etcd].map(create)))
      await Promise.all([1, 2].map((number) => addMachine(owner, number)));
  });

  test('a change that replaces machines says how many, in a dry run too', async () => {
    expect(await warningsOf('patch qcp live --dry-run=server --type=merge -p {"spec":{"version":"1.34.3"}}')).toEqual([
      'Warning: This change replaces 2 control-plane machines.',
      expect.stringMatching(
        /^Warning: kubeadm v1.34.3 refuses .* older than 3.5.24, and the EtcdCluster live has 3.4.15/,
      ),
    ]);
    expect((await kube.get(CONTROL_PLANES, named('live'))).spec.version).toBe('v1.33.4');
    expect(await warningsOf('scale qetcd/live --replicas=3')).toEqual([
      'Warning: The new etcd endpoints then replace 2 control-plane machines.',
    ]);
  });

  test("a flag that etcd lacks and a template that doesn't exist get a warning, and a bad value is refused", async () => {
    const withFlag = (name, value) =>
      etcdCluster({ version: '3.6.5', extraArgs: [{ name, value }] }, { name: 'flagged' });
    const warnings = () => warningsOf('create --dry-run=server -f -', withFlag('snapshot-cont', '5'));
    const flagWarning = expect.stringContaining('etcd 3.6.5 has no flag "snapshot-cont"');
    expect(await warnings()).toEqual([
      flagWarning,
      expect.stringContaining('LocalMachineTemplate "demo" does not exist'),
    ]);
    const template = { apiVersion: 'infrastructure.cluster.x-k8s.io/v1alpha1', kind: 'LocalMachineTemplate' };
    await create({ ...template, metadata: named('demo'), spec: { template: { spec: {} } } });
    expect(await warnings()).toEqual([flagWarning]);
    await expect(rehearse(withFlag('quota-backend-bytes', '8Gi'))).rejects.toThrow('Write "8589934592"');
  });

  test('a ClusterClass whose etcd is too old for kubeadm is reported to whoever writes its template or a Cluster', async () => {
    const spec = { template: { spec: { etcdClusterTemplate: { spec: { version: '3.4.15' } } } } };
    const template = { apiVersion: API_VERSION, kind: 'ControlPlaneTemplate', metadata: named('old'), spec };
    expect(await warningsOf('create -f -', template)).toEqual([expect.stringContaining('older than 3.5.11')]);

    const templateRef = { apiVersion: API_VERSION, kind: template.kind, name: 'old' };
    const classy = cluster('classy');
    await eventually(() =>
      kubectl('create -f -', { ...classy, kind: 'ClusterClass', spec: { controlPlane: { templateRef } } }),
    );
    const topology = { classRef: { name: 'classy' }, version: 'v1.34.3' };
    expect(await warningsOf('create --dry-run=server -f -', { ...classy, spec: { topology } })).toEqual([
      expect.stringContaining('older than 3.5.24, and the ClusterClass classy has 3.4.15'),
    ]);
  });

  test("versions are checked against the Machines, in one reply with the CRD's errors", async () => {
    await patch(plane, { spec: { version: 'v1.34.3' } });
    await expect(patch(plane, { spec: { version: 'v1.35.0', replicas: 0 } })).rejects.toThrow(
      /spec.replicas: 0 must be at least 1.*\n.*spec.version: "v1.35.0" skips.*Machine live-cp-1 runs v1.33.4/,
    );
    await expect(patch(plane, { spec: { version: 'v1.32.0' } })).rejects.toThrow('goes back');
    await patch(plane, { spec: { version: 'v1.33.4' } });
  });

  test('IPv6 endpoints in another spelling cause no rollout', async () => {
    const short = ['https://[fd00::1]:2379', 'https://[fd00::a]:2379'];
    const long = [clientUrl('fd00:0:0:0:0:0:0:A'), 'HTTPS://[FD00:0000::0001]:2379/', 'https://[fd00:0::1]:2379'];
    const stored = await create(controlPlane(external(long), { name: 'six' }));
    expect(stored.spec.kubeadmConfigSpec.clusterConfiguration.etcd.external.endpoints).toEqual(short);
    for (const endpoints of [short.toReversed(), long])
      expect((await patch(stored, { spec: external(endpoints) })).metadata.generation).toBe(1);
    await expect(patch(stored, { spec: external(['https://fd00::1:2379']) })).rejects.toThrow('is not a client URL');
    expect((await patch(stored, { spec: external(short.slice(1)) })).metadata.generation).toBe(2);
  });

  test('storage without a key has to say so, unless it is stored already', async () => {
    await expect(rehearse(etcdCluster({ backup: { storage: { s3 } } }))).rejects.toThrow('names no encryption key');
    await rehearse(etcdCluster({ backup: { storage: { s3, encryption: 'None' } } }));
    await patch(OLD[1], { spec: { backup: { keep: 3 } } });
    await expect(patch(OLD[1], { spec: { backup: { storage: { s3: { prefix: 'new' } } } } })).rejects.toThrow(
      'names no encryption key',
    );
  });

  test('a moved ControlPlane keeps its endpoints', async () => {
    const endpoints = ['https://127.0.0.11:2379'];
    expect(specEndpoints((await create(controlPlane(managed(endpoints), held('moved')))).spec)).toEqual(endpoints);
  });

  test('an EtcdCluster in use can be deleted only in a move, or with its Cluster', async () => {
    const rehearseDeletion = () => kubectl('delete qetcd live --dry-run=server');
    await expect(rehearseDeletion()).rejects.toThrow('holds the data of the ControlPlane live');
    await patch(etcd, { metadata: { annotations: { [ANNOTATION.deleteForMove]: '' } } });
    await rehearseDeletion();
    await patch(etcd, { metadata: { annotations: { [ANNOTATION.deleteForMove]: null } } });
    await kube.patch(CLUSTERS, named('live'), { metadata: { finalizers: ['test.example/keep'] } });
    await expect(kube.delete(ETCD_CLUSTERS, named('live'))).rejects.toThrow('Delete the Cluster live instead');
    await kube.delete(CLUSTERS, named('live'));
    await kube.delete(ETCD_CLUSTERS, named('live'));
    expect(await kube.get(ETCD_CLUSTERS, named('live'))).toBeUndefined();
  });

  test('objects that break newer rules can be deleted, with their machines', async () => {
    const clients = liveClients(kube);
    onTestFinished(() => clients.close());
    const remaining = async () =>
      (await Promise.all([CONTROL_PLANES, ETCD_CLUSTERS, MACHINES].map((kind) => kube.list(kind))))
        .flat()
        .filter(({ metadata }) => /^(old|plain)/.test(metadata.name));
    for (const object of await remaining()) {
      await addMachine(object, 1);
      await kube.delete(kindOf(object), object.metadata);
    }
    expect(await remaining()).toHaveLength(2 * OLD.length);
    await eventually(async () => {
      for (const name of ['old', 'plain']) await reconcile(clients, named(name), log);
      expect(await remaining()).toEqual([]);
    });
  });

  test("while it is down, only writes to Quorate's kinds fail, and it can come back", async () => {
    await webhook.close();
    await expect(create(etcdCluster({}, { name: 'later' }))).rejects.toThrow('failed calling webhook');
    await create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'other' } });
    await create({ apiVersion: 'v1', kind: 'Secret', metadata: named('serving-certificate') });
    await create({ ...cluster('other'), spec: { topology: { classRef: { name: 'any' }, version: 'v1.34.3' } } });
    await kube.delete(MACHINES, named('live-cp-2'));
    await patch(plane, { status: { replicas: 1 } }, 'status');
    webhook = await serve(Number(new URL(webhook.url).port));
    expect((await create(etcdCluster({}, { name: 'later' }))).spec.replicas).toBe(1);
  });
});
