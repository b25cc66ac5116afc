import { prune } from '../../kube/prune.ts';
import { UserError } from '../../process/errors.ts';
import {
  inlineFile,
  withoutEnable,
  type IgnitionConfig,
  type IgnitionFile,
  type IgnitionNode,
  type IgnitionUnit,
} from './config.ts';
import { mergeConfigs } from './merge.ts';

/** Translates a configuration from version 2.3 of Ignition's specification to 3.0, which every newer Ignition reads. */
export function toVersion3(given: IgnitionConfig): object {
  const networkFiles = { storage: { files: given.networkd?.units?.flatMap(networkdFiles) } };
  const { ignition, storage = {}, systemd, passwd } = mergeConfigs(given, networkFiles);
  return prune({
    ignition: { ...ignition, version: '3.0.0', config: { merge: ignition?.config?.append } },
    storage: {
      ...storage,
      filesystems: storage.filesystems?.map(({ mount }) => mount),
      files: [...Map.groupBy(storage.files?.map(onRoot) ?? [], ({ path }) => path).values()].map(oneFile),
      directories: storage.directories?.map(onRoot),
      links: storage.links?.map(onRoot),
    },
    systemd: {
      units: systemd?.units?.map(withoutEnable),
    },
    passwd,
  });
}

function onRoot<Node extends IgnitionNode>({ filesystem, ...node }: Node): Omit<Node, 'filesystem'> {
  if (filesystem === 'root') return node;
  throw new UserError(`${node.path} is on the filesystem ${filesystem}, and Ignition 3 can write only to root here`);
}

/** Version 3 has one entry for a path, with a list of what to append. It overwrites a file only if it is told to. */
function oneFile(entries: Omit<IgnitionFile, 'filesystem'>[]): object {
  const whole = entries.find(({ append }) => !append);
  return {
    ...whole,
    ...entries.at(-1),
    overwrite: whole && (whole.overwrite ?? true),
    contents: whole?.contents,
    append: entries.filter(({ append }) => append).map(({ contents }) => contents),
  };
}

function networkdFiles({ name, contents, dropins = [] }: IgnitionUnit): IgnitionFile[] {
  return [{ name, contents }, ...dropins.map((dropin) => ({ ...dropin, name: `${name}.d/${dropin.name}` }))].flatMap(
    (file) => (file.contents ? inlineFile(`/etc/systemd/network/${file.name}`, 0o644, file.contents) : []),
  );
}
