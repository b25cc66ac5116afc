const shown = (number) => number.toLocaleString('en', { maximumSignificantDigits: 3 });

/** A tag for text, which rounds the numbers in it. */
export function text(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map((value) => (typeof value === 'number' ? shown(value) : value)));
}

export const note = (...template) => console.log(`  ${text(...template)}`);

export function checkGoal(what, value, { atMost = Infinity, atLeast = -Infinity }) {
  const goal = atMost < Infinity ? text`at most ${atMost}` : text`at least ${atLeast}`;
  note`${what}: ${value}. The goal is ${goal}: ${value <= atMost && value >= atLeast ? 'met' : 'MISSED'}.`;
}
