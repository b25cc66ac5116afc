import type { Arg } from '../../../lib/api/fields.ts';
import { FLAG_TYPES } from '../../../lib/etcd/flag-types.ts';
import { ETCD_FLAGS } from '../../../lib/etcd/flags.ts';
import type { ValidationError } from '../review/validation-error.ts';

/** A flag has the same type in every release that has it, so these errors don't depend on etcd's version. */
export function flagValueErrors(field: string, args: Arg[] = []): ValidationError[] {
  return args.flatMap(({ name, value }) => {
    const { needs, accepts } = FLAG_TYPES[ETCD_FLAGS.get(name)?.type ?? 'text'];
    if (accepts(value)) return [];
    const bytes = name.endsWith('-bytes') ? bytesIn(value) : undefined;
    const remedy = bytes === undefined ? '' : ` Write "${bytes}".`;
    return { field, value, advice: `is not valid for ${name}, so etcd would not start. It needs ${needs}.${remedy}` };
  });
}

/** cloud-init fills in `{{ … }}` in kubeadm's configuration, and the kubelet `$(NAME)` in a Pod's command. */
export const withoutVariables = (args: Arg[] = []): Arg[] => args.filter(({ value }) => !/\{[{%]|\$\(/.test(value));

/** The bytes in a quantity such as `8Gi`. */
function bytesIn(quantity: string): number | undefined {
  const [, count, prefix = '', binary] = /^(\d{1,6}(?:\.\d+)?) ?([KMG])(i?)B?$/i.exec(quantity) ?? [];
  const power = 'KMG'.indexOf(prefix.toUpperCase()) + 1;
  return count === undefined ? undefined : Math.round(Number(count) * (binary ? 1024 : 1000) ** power);
}
