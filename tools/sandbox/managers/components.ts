import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { UserError } from '../../../lib/process/errors.ts';
import type { AnyObject } from '../../../lib/kube/objects.ts';
import { PORTS } from '../network.ts';
import { MANAGERS, readManifest } from './release.ts';

/** One of Cluster API's managers, as its release manifest would deploy it. */
export interface Manager {
  role: string;
  program: string;
  args: string[];
  /** The user name of the manager's ServiceAccount. */
  userName: string;
  webhookPort: number;
  /** The manifest's objects, less those that need a kubelet or cert-manager. */
  objects: AnyObject[];
}

const LEFT_OUT = ['Deployment', 'Service', 'Certificate', 'Issuer'];
// `clusterctl init` would add it, and `clusterctl move` finds kinds by it.
const INSTALLED = { 'clusterctl.cluster.x-k8s.io': '' };

const AnObject = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string(), labels: z.record(z.string(), z.string()).optional() }),
});
const Container = z.object({ args: z.array(z.string()).default([]) });
const Deployment = z.object({
  metadata: z.object({ namespace: z.string() }),
  spec: z.object({
    template: z.object({
      spec: z.object({ serviceAccountName: z.string(), containers: z.tuple([Container], Container) }),
    }),
  }),
});

/** Their webhooks are registered at `host`, with a certificate that `caCert` signed. */
export function readManagers(directory: string, host: string, caCert: string): Manager[] {
  return MANAGERS.map(({ role, manifest }, index) => {
    const file = join(directory, manifest);
    const webhookPort = PORTS.managerWebhooks + index;
    const all = objectsIn(file, redirectWebhooks(`https://${host}:${webhookPort}`, caCert));
    const deployment = Deployment.safeParse(all.find(({ kind }) => kind === 'Deployment')).data;
    if (!deployment) throw new UserError(`${file} has no Deployment of a manager. Give Cluster API's own ${manifest}.`);
    const { serviceAccountName, containers } = deployment.spec.template.spec;
    return {
      role,
      program: join(directory, role),
      args: containers[0].args,
      userName: `system:serviceaccount:${deployment.metadata.namespace}:${serviceAccountName}`,
      webhookPort,
      objects: all.filter(({ kind }) => !LEFT_OUT.includes(kind)),
    };
  });
}

type Reviver = (key: unknown, value: unknown) => unknown;

function objectsIn(file: string, reviver: Reviver): AnyObject[] {
  return parseAllDocuments(readManifest(file)).flatMap((document, index) => {
    const [error] = document.errors;
    if (error) throw new UserError(`${file} is not valid YAML (line ${error.linePos?.[0].line ?? 1}).`);
    const content: unknown = document.toJS({ reviver });
    if (content === null) return [];
    const object = AnObject.safeParse(content).data;
    if (!object) throw new UserError(`Document ${index + 1} of ${file} is not a Kubernetes object.`);
    return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, ...INSTALLED } } };
  });
}

/** Admission and conversion webhooks alike name a Service in a `clientConfig`. */
function redirectWebhooks(origin: string, caCert: string): Reviver {
  const ClientConfig = z.object({ service: z.object({ path: z.string() }) });
  return (key, value) => {
    const path = key === 'clientConfig' ? ClientConfig.safeParse(value).data?.service.path : undefined;
    return path === undefined ? value : { url: origin + path, caBundle: Buffer.from(caCert).toString('base64') };
  };
}
