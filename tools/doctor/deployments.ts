import type { KubeApi } from '../../lib/kube/api.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { resource } from '../../lib/kube/resources.ts';
import { UserError } from '../../lib/process/errors.ts';

export interface Container {
  name: string;
  image?: string;
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string }[];
}

interface Deployment extends KubeObject {
  spec: { template: { spec: { containers: Container[] } } };
}

const DEPLOYMENTS = resource<Deployment>('apps/v1', 'Deployment');

/** The container of a controller, in whichever namespace it runs. `name` tells it from a sidecar. */
export async function findContainer(kube: KubeApi, labelSelector: string, name: string): Promise<Container> {
  const deployments = await kube.list(DEPLOYMENTS, { labelSelector });
  const containers = deployments.flatMap(({ spec }) => spec.template.spec.containers);
  const [found, another] = containers.length > 1 ? containers.filter((each) => each.name === name) : containers;
  if (!found || another) throw new UserError(`there is not exactly one Deployment with the labels ${labelSelector}.`);
  return found;
}
