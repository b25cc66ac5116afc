import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { ADVICE } from '../functions/view/remedies.ts';
import { KINDS, openApiSchema, quorateCrds, type JsonSchema, type KindDefinition } from '../lib/api/crds.ts';
import { MISSING_FIELDS, NARROWER_FIELDS } from '../lib/api/kubeadm-control-plane-differences.ts';
import { providersTable } from './providers-table.ts';

const ROOT = join(import.meta.dirname, '..');
const CONDITIONS = 'docs/reference/conditions.md';
const PROVIDERS = 'docs/reference/providers.md';
const NOTICE = 'Generated from lib/api by `npm run generate`. Do not edit.';

// These repeat the spec of another kind, so their fields are listed only under that kind.
const COPIES = ['etcdClusterTemplate.spec', 'template.spec'];

/** The content of each generated file, by its path from the repository's root. */
export function generatedFiles(): Record<string, string> {
  // Kubernetes reads YAML 1.1, in which more bare words are booleans.
  const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;
  const crds = quorateCrds().map((crd): [string, string] => [
    `deploy/crds/${crd.metadata.name}.yaml`,
    `# ${NOTICE}\n${stringify(crd, options)}`,
  ]);
  return {
    ...Object.fromEntries(crds),
    'docs/reference/api.md': apiReference(),
    [CONDITIONS]: endingIn(CONDITIONS, remediesTable()),
    [PROVIDERS]: endingIn(PROVIDERS, providersTable()),
  };
}

/** The page is written by hand down to its one comment. The table follows that. */
function endingIn(page: string, table: string[]): string {
  const [prose] = readFileSync(join(ROOT, page), 'utf8').split(/(?<=-->)/);
  return [`${prose}\n`, ...table, ''].join('\n');
}

function remediesTable(): string[] {
  const waitsFor = { person: 'A person', pause: 'A pause', turn: 'Its turn', time: 'Time' };
  const lines = Object.entries(ADVICE).map(
    ([reason, { needs, remedy, details }]) =>
      `| ${code(reason)} | ${waitsFor[needs]} | ${details ? `${remedy} ${details}` : remedy} |`,
  );
  return ['| Reason | Waits for | What to do |', '| --- | --- | --- |', ...lines];
}

function apiReference(): string {
  const kinds = KINDS.map(({ resource: { kind } }) => `[${kind}](#${kind.toLowerCase()})`).join(', ');
  const introduction =
    `Every field of Quorate's kinds: ${kinds}. \`kubectl explain\` shows the same descriptions. ` +
    'A required field is required only where its parent is present. ' +
    'The webhook adds [defaults and rules](admission.md) that span several fields. ' +
    'The last section lists the [differences from a KubeadmControlPlane](#differences-from-a-kubeadmcontrolplane).';
  return `${[`<!-- ${NOTICE} -->`, '# API reference', introduction, ...KINDS.flatMap(section), ...differences()].join('\n\n')}\n`;
}

function differences(): string[] {
  const lines = (fields: Record<string, string>, difference: string): string[] =>
    Object.entries(fields).map(([path, reason]) => `| ${code(path)} | ${difference} | ${reason} |`);
  return [
    '## Differences from a KubeadmControlPlane',
    'A ControlPlane has every field of a KubeadmControlPlane in Cluster API v1.14, under the same name, except as this table says. Some limits on length and size are tighter. The [conditions](conditions.md) differ too.',
    [
      '| Field | In a ControlPlane | Why |',
      '| --- | --- | --- |',
      ...lines(NARROWER_FIELDS, 'Accepts less'),
      ...lines(MISSING_FIELDS, 'Is missing'),
    ].join('\n'),
  ];
}

function section({ resource, schema, shortNames = [] }: KindDefinition): string[] {
  const root = openApiSchema(schema);
  const names = [resource.plural, ...shortNames].map(code).join(' or ');
  const tables = fieldsOf(root).flatMap(([name, part]) => [
    `### ${resource.kind} ${name}`,
    ['| Field | Type | Description |', '| --- | --- | --- |', ...rows(part, '')].join('\n'),
  ]);
  return [
    `## ${resource.kind}`,
    `${root.description} API version ${code(resource.apiVersion)}; to kubectl, ${names}.`,
    ...tables,
  ];
}

function rows(parent: JsonSchema, prefix: string): string[] {
  return fieldsOf(parent).flatMap(([name, field]) => {
    const type = `${typeOf(field)}${parent.required?.includes(name) ? ', required' : ''}`;
    const row = `| ${code(prefix + name)} | ${type} | ${(field.description ?? '').replaceAll('|', '\\|')} |`;
    // `valueFrom` is Kubernetes' own, and appears four times.
    if (COPIES.includes(prefix + name) || name === 'valueFrom') return row;
    const items = schemaOf(field.items);
    return [row, ...(items ? rows(items, `${prefix}${name}[].`) : rows(field, `${prefix}${name}.`))];
  });
}

function typeOf(field: JsonSchema): string {
  const items = schemaOf(field.items);
  const values = schemaOf(field.additionalProperties);
  if (field.enum) return field.enum.map((value) => code(String(value))).join(' or ');
  if (items) return `list of ${typeOf(items)}`;
  if (values) return `map of ${typeOf(values)}`;
  return field.format === 'date-time' ? 'RFC 3339 time' : String(field.type);
}

function fieldsOf(schema: JsonSchema): [string, JsonSchema][] {
  return Object.entries(schema.properties ?? {}).map(([name, field]) => [name, schemaOf(field) ?? {}]);
}

function schemaOf(value: JsonSchema['items']): JsonSchema | undefined {
  return typeof value === 'object' && !Array.isArray(value) ? value : undefined;
}

function code(text: string): string {
  return `\`${text}\``;
}

if (import.meta.main) {
  for (const [path, content] of Object.entries(generatedFiles())) {
    const file = join(ROOT, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
    console.log(path);
  }
}
