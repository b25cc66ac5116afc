import type { EtcdBootstrap } from '../../api/etcd-cluster.ts';
import { prune } from '../../kube/prune.ts';
import type { ConfigFile, MachineConfig } from '../model.ts';
import { inlineFile, type IgnitionConfig, type IgnitionFile } from './config.ts';
import { translateContainerLinuxConfig } from './container-linux-config.ts';
import { disksConfig, ntpConfig, usersConfig } from './host.ts';
import { mergeConfigs } from './merge.ts';
import { toVersion3 } from './version-3.ts';

/** Ignition runs no commands, so they go into a script that this unit runs. */
export interface FirstBootUnit {
  name: string;
  description: string;
  script: string;
  /** The unit runs at every boot at which this path exists, so the commands must remove it. */
  whileExists: string;
  /** Further lines for its `[Unit]` section. */
  ordering: string[];
}

type Settings = EtcdBootstrap['ignition'];

export function renderIgnition(config: MachineConfig, unit: FirstBootUnit, settings: Settings): string {
  const { files, units = [], commands, host } = config;
  const script = inlineFile(unit.script, 0o700, ['#!/bin/bash', 'set -e', ...commands, ''].join('\n'));
  const own = {
    storage: { files: [...files.map(ignitionFile), script] },
    systemd: {
      units: [
        ...units.map(({ name, content }) => ({ name, contents: content })),
        { name: unit.name, enabled: true, contents: unitText(unit) },
      ],
    },
  };
  return renderAdditions(settings, usersConfig(host), ntpConfig(host), disksConfig(host), own);
}

/**
 * Renders the user's additional configuration on top of `base`, or throws a UserError. Version 2.3 is the default,
 * because Cluster API writes it, and so the providers that read or wrap the data expect it.
 */
export function renderAdditions(settings: Settings, ...base: IgnitionConfig[]): string {
  const { additionalConfig = '', strict } = settings?.containerLinuxConfig ?? {};
  const additions = translateContainerLinuxConfig(additionalConfig, strict);
  const config = mergeConfigs({ ignition: { version: '2.3.0' } }, ...base, additions);
  return JSON.stringify(settings?.version === '3.0' ? toVersion3(config) : prune(config));
}

function ignitionFile({ path, owner = '', permissions = '0644', encoding, content }: ConfigFile): IgnitionFile {
  const bytes = Buffer.from(typeof content === 'string' ? content : content.text, encoding ? 'base64' : 'utf8');
  const [user, group] = owner.split(':').map((name) => accountOf(name.trim()));
  return { ...inlineFile(path, Number.parseInt(permissions.replace('o', ''), 8), bytes), user, group };
}

function accountOf(name: string): object | undefined {
  if (name === '') return undefined;
  return /^\d+$/.test(name) ? { id: Number(name) } : { name };
}

function unitText({ description, script, whileExists, ordering }: FirstBootUnit): string {
  return `[Unit]
Description=${description}
ConditionPathExists=${whileExists}
${ordering.join('\n')}
[Service]
Type=oneshot
ExecStart=${script}
[Install]
WantedBy=multi-user.target
`;
}
