import { Lookup } from '../../../functions/admission/review/lookup.ts';
import { ANNOTATION, GROUP, LABEL } from '../../../lib/api/names.ts';
import { controlPlaneRevision, etcdRevision } from '../../../lib/api/revision.ts';
import { machine } from './api-objects.ts';

export const NOW = Date.parse('2030-01-01T00:00:00Z');

export function request(object, oldObject?) {
  const operation = object ? (oldObject ? 'UPDATE' : 'CREATE') : 'DELETE';
  const kind = { group: GROUP, kind: (oldObject ?? object).kind };
  return { uid: '1', kind, operation, namespace: 'default', name: 'demo', object, oldObject };
}

export const envelope = (request) => ({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });

/** Reads from these objects. */
export function seeing(...objects) {
  const ofKind = ({ kind }) => objects.filter((object) => object.kind === kind);
  const get = async (resource, { name }) => ofKind(resource).find(({ metadata }) => metadata.name === name);
  const list = async (resource, { labelSelector }) => {
    const [label, value] = labelSelector?.split('=') ?? [];
    return ofKind(resource).filter(
      ({ metadata }) =>
        !label || (value === undefined ? label in (metadata.labels ?? {}) : metadata.labels?.[label] === value),
    );
  };
  // Every provider and machine template exists.
  const getMetadata = async () => ({ labels: { 'cluster.x-k8s.io/v1beta2': 'v1' } });
  return new Lookup({ get, getMetadata, list }, 'default', (_, error) => {
    throw error;
  });
}

export function blind() {
  const fail = () => Promise.reject(new Error('no answer'));
  return new Lookup({ get: fail, getMetadata: fail, list: fail }, 'default', () => {});
}

/** A booted Machine, made from the spec of `owner`, in the Cluster `cluster`. */
export function machineOf(owner, number, { cluster = 'demo', ...metadata } = {}) {
  const isEtcd = owner.kind === 'EtcdCluster';
  const { name } = owner.metadata;
  const labels = isEtcd ? { [LABEL.etcdCluster]: name } : { [LABEL.controlPlane]: '', [LABEL.controlPlaneName]: name };
  const result = machine(cluster, labels, { phase: 'Running', ...(!isEtcd && { nodeRef: { name: 'node' } }) });
  const annotations = {
    [ANNOTATION.revision]: (isEtcd ? etcdRevision : controlPlaneRevision)(owner.spec),
    ...(owner.spec.etcdClusterRef && { [ANNOTATION.etcdEndpoints]: 'https://127.0.0.11:2379' }),
  };
  const own = { name: `${name}-${isEtcd ? 'etcd' : 'cp'}-${number}`, creationTimestamp: '2028-01-01T00:00:00Z' };
  return {
    ...result,
    metadata: { ...result.metadata, ...own, annotations, ...metadata },
    spec: { ...result.spec, providerID: 'local://id', ...(!isEtcd && { version: owner.spec.version }) },
  };
}
