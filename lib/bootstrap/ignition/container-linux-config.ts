import { parseDocument } from 'yaml';
import { z } from 'zod';
import { UserError } from '../../process/errors.ts';
import { dataUrl, FILESYSTEM_TYPES, withoutEnable, type IgnitionConfig } from './config.ts';
import { LOCKSMITH_SETTINGS, UPDATE_SETTINGS, updateFiles, type Settings } from './update-settings.ts';

/**
 * Translates a Container Linux Config, the YAML in `ignition.containerLinuxConfig.additionalConfig`, to Ignition 2.3.
 * Most of it is Ignition's own fields in snake case. As in Cluster API, only `strict` makes an unknown key or a missing
 * mode an error.
 */

type Camel<Key> = Key extends `${infer Head}_${infer Tail}` ? `${Head}${Capitalize<Camel<Tail>>}` : Key;
type CamelKeys<T> = { [Key in keyof T as Camel<Key>]: T[Key] };

const UNIT_TYPES = 'service|socket|device|mount|automount|swap|target|path|timer|slice|scope';
const PARTITION_TYPES: Record<string, string> = {
  linux_filesystem_data: '0fc63daf-8483-4772-8e79-3d69d8477de4',
  swap_partition: '0657fd6d-a4ab-43c4-84e5-0933c84b4f4f',
  raid_partition: 'a19d880f-05fc-4d3b-a006-743f0f84911e',
  raid_containing_root: 'be9067b9-ea49-4f15-b4f6-f36f8c9e1818',
};

// Every scalar is parsed as text, because the field decides its type: `off` may be a word or a boolean.
const text = z.string().optional();
const texts = z.array(z.string()).optional();
const flag = z.stringbool({ truthy: ['true', 'yes', 'on', 'y'], falsy: ['false', 'no', 'off', 'n'] }).optional();
const integer = z
  .string()
  .regex(/^(0o?[0-7]+|0x[\da-f]+|0|[1-9]\d*)$/i, 'Expected a whole number')
  .transform((digits) => Number(digits.replace(/^0(?=\d)/, '0o')));
const absolutePath = z.string().startsWith('/', 'Expected an absolute path');
const url = z
  .string()
  .regex(
    /^(https?|s3|tftp|oem|data):([^%\p{Cc}]|%\p{AHex}{2})*$/u,
    'Expected an http, https, s3, tftp, oem or data URL',
  );
const mebibytes = z
  .string()
  .regex(/^(0|\d+(\.\d+)?[KMGT]i?B)$/, 'Expected a size such as 10GiB')
  .transform((size) => Number.parseFloat(size) * 1024 ** ('KMGT'.indexOf(/[KMGT]/.exec(size)?.[0] ?? 'M') - 1))
  .pipe(z.int('Expected a whole number of MiB'))
  .optional();
const fileName = (extensions: string): z.ZodString =>
  z.string().regex(new RegExp(`^[^/]+\\.(${extensions})$`), `Expected a file name with the extension ${extensions}`);
const unsupported = (advice: string): z.ZodOptional<z.ZodNever> => z.never(`Not supported. ${advice}`).optional();

function schemaFor(strict: boolean): z.ZodType<IgnitionConfig> {
  const fields = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<CamelKeys<z.output<z.ZodObject<Shape>>>> =>
    (strict ? z.strictObject(shape) : z.object(shape)).transform(camelKeys) as never;
  const list = <Shape extends z.ZodRawShape>(
    shape: Shape,
  ): z.ZodDefault<z.ZodArray<z.ZodType<CamelKeys<z.output<z.ZodObject<Shape>>>>>> => z.array(fields(shape)).default([]);

  const mode = integer.pipe(z.int().max(0o7777)).optional();
  const hasMode = (node: { mode?: number }): boolean => !strict || node.mode !== undefined;
  const noMode = { path: ['mode'], error: 'Required, because strict is set' };
  const hash = fields({ function: z.literal('sha512'), sum: z.hash('sha512') }).transform(({ sum }) => `sha512-${sum}`);
  const verification = fields({ hash: hash.optional() }).optional();
  const references = list({ source: url, verification });
  const owner = fields({ id: integer.optional(), name: text }).optional();
  const node = {
    filesystem: z.string().default('root'),
    path: absolutePath,
    user: owner,
    group: owner,
    overwrite: flag,
  };
  const contents = fields({
    inline: z.union([z.string(), z.instanceof(Uint8Array)]).optional(),
    remote: fields({ url: url.optional(), compression: z.literal('gzip').optional(), verification }).optional(),
    local: unsupported('Use inline'),
  }).refine(({ inline, remote }) => !inline || !remote?.url, 'Expected either inline or remote.url');
  const file = fields({ ...node, mode, append: flag, contents: contents.optional() })
    .refine(hasMode, noMode)
    .transform(
      ({ contents: { inline = '', remote: { url: source = dataUrl(inline), ...remote } = {} } = {}, ...same }) => ({
        ...same,
        mode: same.mode ?? 0o644,
        contents: { source, ...remote },
      }),
    );
  const directory = fields({ ...node, mode })
    .refine(hasMode, noMode)
    .transform((given) => ({ ...given, mode: given.mode ?? 0o755 }));
  const partition = fields({
    label: text,
    number: integer.optional(),
    size: mebibytes,
    start: mebibytes,
    guid: z.guid().optional(),
    type_guid: z.preprocess((name) => PARTITION_TYPES[String(name)] ?? name, z.guid()).optional(),
  }).transform(({ size, start, ...same }) => ({ ...same, sizeMiB: size, startMiB: start }));
  const mount = fields({
    device: absolutePath,
    format: z.enum(FILESYSTEM_TYPES),
    wipe_filesystem: flag,
    label: text,
    uuid: text,
    options: texts,
    create: unsupported('Use wipe_filesystem and options'),
  });
  const unit = { contents: text, dropins: list({ name: fileName('conf'), contents: text }) };
  const settings = (variables: object): z.ZodType<Settings> =>
    (strict ? z.strictObject : z.object)(Object.fromEntries(Object.keys(variables).map((key) => [key, text])));

  return fields({
    version: z.literal('0').optional(),
    ignition: fields({
      config: fields({
        append: references,
        replace: unsupported('It would replace all the bootstrap data'),
      }).optional(),
      timeouts: fields({ http_response_headers: integer.optional(), http_total: integer.optional() }).optional(),
      security: fields({ tls: fields({ certificate_authorities: references }).optional() }).optional(),
    }).optional(),
    storage: fields({
      disks: list({ device: absolutePath, wipe_table: flag, partitions: z.array(partition).optional() }),
      raid: list({ name: z.string(), level: z.string(), devices: texts, spares: integer.optional(), options: texts }),
      filesystems: list({ name: text, mount, path: unsupported('Use mount') }),
      files: z.array(file).optional(),
      directories: z.array(directory).optional(),
      links: list({ ...node, hard: flag, target: z.string() }),
    }).optional(),
    systemd: fields({
      units: list({ ...unit, name: fileName(UNIT_TYPES), enable: flag, enabled: flag, mask: flag }),
    }).optional(),
    networkd: fields({ units: list({ ...unit, name: fileName('network|netdev|link') }) }).optional(),
    passwd: fields({
      users: list({
        name: z.string(),
        password_hash: text,
        ssh_authorized_keys: texts,
        uid: integer.optional(),
        gecos: text,
        home_dir: text,
        no_create_home: flag,
        primary_group: text,
        groups: texts,
        no_user_group: flag,
        no_log_init: flag,
        system: flag,
        shell: text,
        create: unsupported("Put its fields beside the user's name"),
      }),
      groups: list({ name: z.string(), gid: integer.optional(), password_hash: text, system: flag }),
    }).optional(),
    update: settings(UPDATE_SETTINGS).optional(),
    locksmith: settings(LOCKSMITH_SETTINGS).optional(),
    docker: unsupported('Use a drop-in for docker.service'),
    etcd: unsupported('It would start another etcd'),
    flannel: unsupported('Use a drop-in for flanneld.service'),
  }).transform(({ ignition, storage, systemd, networkd, passwd, update, locksmith }) => ({
    ignition,
    storage: { ...storage, files: [...(storage?.files ?? []), ...updateFiles(update, locksmith)] },
    // Flatcar's translation to version 3 refuses deprecated fields.
    systemd: { units: systemd?.units.map(withoutEnable) },
    networkd,
    passwd,
  }));
}

function camelKeys(fields: object): object {
  const camel = (key: string): string => key.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [camel(key), value]));
}

const SCHEMAS = { strict: schemaFor(true), lenient: schemaFor(false) };

/** Throws a UserError that says where the mistake is, without the text there, which may be secret. */
export function translateContainerLinuxConfig(source: string, strict = false): IgnitionConfig {
  const { data, error } = SCHEMAS[strict ? 'strict' : 'lenient'].safeParse(parseYaml(source) ?? {});
  if (data) return data;
  const problems = error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || 'the top level'}: ${message}`);
  throw new UserError(problems.slice(0, 3).join('; '));
}

function parseYaml(source: string): unknown {
  const document = parseDocument(source, { schema: 'failsafe', customTags: ['null', 'binary'], merge: true });
  const [error] = document.errors;
  if (error) throw new UserError(`line ${error.linePos?.[0].line} is not valid YAML (${error.code})`);
  try {
    return document.toJS({ reviver: (_, value) => value ?? undefined });
  } catch {
    throw new UserError('a YAML alias has no anchor, or is used too often');
  }
}
