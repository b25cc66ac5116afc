import * as fc from 'fast-check';

/** Pieces of text that mean something to Jinja, to a shell or to YAML. */

export const JINJA = [
  '{{ 7 * 7 }}',
  '{{ ds.meta_data.x | upper }}',
  '{% raw %}',
  '{% endraw %}',
  '{# c #}',
  '{{',
  '{%',
  '{#',
  '{',
];
export const SHELL_AND_YAML = [
  ...'\'"\\`$#:-|>&*!%@,[]}=~; \t\n\r\u0085\u00a0\u2028\ufeff\u007f\u001bé😀'.match(/./gsu),
  ...'$(touch pwned)|`touch pwned`|${HOME}|: | #|\n---\n|\n...\n|\nruncmd:\n- x|<<|on|null|0640|0o17|1e3|1:30|2026-01-01|word'.split(
    '|',
  ),
];

export const textOf = (pieces) =>
  fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 6 }).map((parts) => parts.join(''));
