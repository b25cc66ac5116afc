import { delimiter } from 'node:path';
import type { Command } from 'commander';

/** Directories of programs that are already installed. Nothing is installed for a kind that is given. */
export interface ProgramOptions {
  etcd?: string[];
  kubernetes?: string[];
  kubectl?: string;
  redis?: string;
}

export type Kind = keyof ProgramOptions;

const VARIABLES: Record<Kind, string> = {
  etcd: 'QUORATE_ETCD_DIRS',
  kubernetes: 'QUORATE_KUBERNETES_DIRS',
  kubectl: 'QUORATE_KUBECTL_DIR',
  redis: 'QUORATE_REDIS_DIR',
};

export function addProgramOptions(command: Command): Command {
  const collect = (directory: string, earlier: string[] = []): string[] => [...earlier, directory];
  return command
    .option('--etcd <dir>', `use the etcd and etcdctl in dir; repeatable (env: ${VARIABLES.etcd})`, collect)
    .option(
      '--kubernetes <dir>',
      `use the kube-apiserver and kube-controller-manager in dir; repeatable (env: ${VARIABLES.kubernetes})`,
      collect,
    )
    .option('--kubectl <dir>', `use the kubectl in dir (env: ${VARIABLES.kubectl})`)
    .option('--redis <dir>', `use the redis-server and redis-cli in dir (env: ${VARIABLES.redis})`);
}

/** A directory that a person pointed to, and the option or variable that they used. */
export interface Pointer {
  directory: string;
  source: string;
}

/** An option replaces its variable, which is a list in the manner of PATH. */
export function pointersTo(kind: Kind, options: ProgramOptions): Pointer[] {
  const given = [options[kind] ?? []].flat();
  if (given.length > 0) return given.map((directory) => ({ directory, source: `--${kind}` }));
  const listed = (process.env[VARIABLES[kind]] ?? '').split(delimiter).filter(Boolean);
  return listed.map((directory) => ({ directory, source: VARIABLES[kind] }));
}

export function howToPointTo(kind: Kind): string {
  return `--${kind} DIR (or ${VARIABLES[kind]})`;
}
