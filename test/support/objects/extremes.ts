/** Values that have every field of a JSON schema, each at one of its limits. */

export const EXTREMES = ['longest', 'most', 'emptiest'];

/** `choice` picks among the values of an enum. `index` keeps the items of a list apart. */
export function extreme(schema, limit, choice = 0, index = 0) {
  const inner = (part, its = index) => extreme(part, limit, choice, its);
  if (schema.enum) return schema.enum[choice % schema.enum.length];
  if (schema['x-kubernetes-int-or-string']) return limit === 'longest' ? '1Mi' : 1;
  if (schema.format === 'date-time') return '2030-01-01T00:00:00Z';
  if (schema.format === 'byte' && limit !== 'longest') return 'eA==';
  if (schema.type === 'boolean') return limit === 'longest';
  if (schema.type === 'integer') return limit === 'longest' ? (schema.maximum ?? 2 ** 31 - 1) : schema.minimum;
  if (schema.type === 'string') {
    if (limit === 'longest') return 'x'.repeat(schema.maxLength ?? 20_000);
    return schema.minLength || schema.pattern ? index.toString(36) : '';
  }
  if (schema.type === 'array') {
    // Only the first item of a list has full lists of its own.
    const length = { longest: 1, most: index === 0 ? schema.maxItems : 1, emptiest: 0 }[limit];
    return Array.from({ length }, (_, its) => inner(schema.items, its));
  }
  if (!schema.properties) return limit === 'emptiest' ? {} : { key: inner(schema.additionalProperties) };
  const wanted = ([name, { type }]) =>
    limit !== 'emptiest' || type === 'object' || type === 'array' || schema.required?.includes(name);
  // Only the first item of a list has its optional objects, which keeps a request small.
  const isExtra = ([name, { type }]) => index > 0 && type === 'object' && !schema.required?.includes(name);
  const fields = Object.entries(schema.properties).filter((entry) => wanted(entry) && !isExtra(entry));
  return Object.fromEntries(fields.map(([name, field]) => [name, inner(field)]));
}
