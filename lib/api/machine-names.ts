import { hash } from 'node:crypto';
import { ANNOTATION } from './names.ts';

// A Machine's name becomes a host name and a label value, which are limited to 63 characters.
const MAX_NAME = 63;
const MAX_CLUSTER_PART = 41;

interface ClusterIdentity {
  name: string;
  uid?: string;
}

/**
 * Such as `prod-3fa9c1d2-etcd-1`. Many providers adopt an existing VM that has the Machine's name. So the name includes
 * a hash of the Cluster's UID, and no other Cluster of the same name produces it.
 */
export function machineName(cluster: ClusterIdentity, role: 'etcd' | 'cp', number: number): string {
  const readable = cluster.name.slice(0, MAX_CLUSTER_PART).replaceAll('.', '-').replace(/-+$/, '');
  const unique = hash('sha256', `${cluster.name} ${cluster.uid}`).slice(0, 8);
  return `${readable}-${unique}-${role}-${number}`;
}

// Without vowels, no word can come up. These are the characters of the names that Kubernetes generates.
const LETTERS = 'bcdfghjklmnpqrstvwxz';
const CHARACTERS = `${LETTERS}2456789`;
const RANDOM_LENGTH = 5;

/**
 * The name that `spec.machineNaming.template` gives. Its random part is a hash of the Cluster's UID and the machine's
 * number, so every worker plans the same name. Anything in the template but the three variables is left as it is.
 */
export function nameFromTemplate(
  template: string,
  cluster: ClusterIdentity,
  controlPlane: string,
  number: number,
): string {
  const bytes = hash('sha256', `${cluster.name} ${cluster.uid} ${number}`, 'buffer').subarray(0, RANDOM_LENGTH);
  // It starts with a letter, so that `machineNumber` can't take it for a number.
  const random = Array.from(bytes, (byte, index) => {
    const choices = index === 0 ? LETTERS : CHARACTERS;
    return choices.charAt(byte % choices.length);
  }).join('');
  const values: Record<string, string> = {
    '.cluster.name': cluster.name,
    '.kubeadmControlPlane.name': controlPlane,
    '.random': random,
  };
  const name = template.replace(/\{\{ *(\.[\w.]+) *\}\}/g, (text, variable: string) => values[variable] ?? text);
  return name.length > MAX_NAME ? name.slice(0, MAX_NAME - RANDOM_LENGTH) + random : name;
}

/** The number at the end of a name that `machineName` gave, or 0 for any other name. */
export const machineNumber = (name: string): number => Number(/-(?:etcd|cp)-(\d{1,9})$/.exec(name)?.[1] ?? 0);

/** A cluster's machines are numbered in the order of their creation. It is 0 for one that Quorate did not create. */
export function numberOf({ name, annotations }: { name: string; annotations?: Record<string, string> }): number {
  const annotated = annotations?.[ANNOTATION.machineNumber];
  return annotated !== undefined && /^\d{1,9}$/.test(annotated) ? Number(annotated) : machineNumber(name);
}
