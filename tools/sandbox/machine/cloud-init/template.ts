import type { MachineOptions } from '../types.ts';

type Instance = Pick<MachineOptions, 'name' | 'address' | 'providerID'>;

const JINJA_HEADER = /^## *template: *jinja *\n/i;
const JINJA = /\{\{(.*?)\}\}|\{[{%#].{0,40}/gs;
const LOOKUP = /^\s*(?:(?:ds\.meta_data|v1)((?:\.\w+|\[(?:\d+|'[^']*'|"[^"]*")\])+)|([a-z_]+))\s*$/;

/** Fills in instance data as cloud-init's Jinja does. The rest of Jinja is refused, so that none is misread. */
export function renderTemplate(data: string, { name, address, providerID }: Instance): string {
  if (!JINJA_HEADER.test(data)) return data;
  const values = new Map([
    ['hostname', name],
    ['local_hostname', name],
    ['instance_id', name],
    ['local_ipv4', address],
    ['provider_id', providerID],
    ['cloud_name', 'sandbox'],
  ]);
  return data
    .replace(JINJA_HEADER, '')
    .replace(JINJA, (_, expression: string | undefined, offset: number, all: string) => {
      const [, nested, path = nested] = LOOKUP.exec(expression ?? '') ?? [];
      if (path === undefined) {
        const line = all.slice(0, offset).split('\n').length + 1;
        throw new Error(`line ${line} of the bootstrap data has Jinja other than a look-up of instance data`);
      }
      const key = (path.match(/[\w/-]+/g) ?? []).join('.');
      // This is what cloud-init leaves where its data source has no such value.
      return values.get(key.replaceAll('-', '_')) ?? `CI_MISSING_JINJA_VAR/${key}`;
    });
}
