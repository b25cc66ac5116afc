import type { MachineProcess } from '../process.ts';

export interface StaticPod {
  component: string;
  image: string;
  args?: string[];
  annotations?: Record<string, string>;
  /** A Pod without a process is always ready. */
  running?: Running;
}

export interface Running {
  process: MachineProcess;
  port: number;
  /** Rejects unless it is ready. */
  probe: () => Promise<void>;
}

export function podName({ component }: StaticPod, nodeName: string): { namespace: string; name: string } {
  return { namespace: 'kube-system', name: `${component}-${nodeName}` };
}
