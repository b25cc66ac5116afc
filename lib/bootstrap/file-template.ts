import { UserError } from '../process/errors.ts';

/**
 * Renders a file with `contentFormat: Template`. Cluster API uses Go's text/template for that, with the control plane's
 * version as the only data. This is the part of that language which is useful with one string. It refuses the rest.
 */

type Value = string | number | boolean;
type Expression = (version: string | undefined) => Value;

const ACTION = /\{\{(-\s)?(\/\*.*?\*\/|(?:"(?:[^"\\\n]|\\.)*"|`[^`]*`|[^"`])*?)(\s-)?\}\}/sy;
const WORD = /"(?:[^"\\]|\\.)*"|`[^`]*`|\S+/g;
const SUPPORTED = '.controlPlane.version, strings, comments, if, else, end, eq, ne and slice';

/** Throws a UserError that has a line number and none of the text, which may be secret. */
export function renderFileTemplate(template: string, version: string | undefined): string {
  /** For each open `if`: whether its current branch is chosen, and whether it has reached `else`. */
  const open: { chosen: boolean; inElse: boolean }[] = [];
  let [output, at] = ['', 0];
  const refuse = (problem: string): never => {
    throw new UserError(`line ${template.slice(0, at).split('\n').length} ${problem}`);
  };
  const isChosen = (): boolean => open.every(({ chosen }) => chosen);
  const evaluate = (words: string[]): Value => {
    const expression = parseExpression(words) ?? refuse(`has more than Quorate can render, which is ${SUPPORTED}`);
    if (!isChosen()) return '';
    const lacksVersion = version === undefined && words.includes('.controlPlane.version');
    return lacksVersion ? refuse('uses the version of a control plane, and the Cluster has none') : expression(version);
  };

  for (let start = template.indexOf('{{'); start !== -1; start = template.indexOf('{{', at)) {
    const text = template.slice(at, start);
    at = ACTION.lastIndex = start;
    const [whole, trimsBefore, action = '', trimsAfter] = ACTION.exec(template) ?? refuse('has an unclosed action');
    if (isChosen()) output += trimsBefore ? text.trimEnd() : text;
    const words = action.match(WORD) ?? [];
    const [keyword, ...rest] = words;
    if (keyword === 'if') open.push({ chosen: Boolean(evaluate(rest)), inElse: false });
    else if ((keyword === 'else' || keyword === 'end') && rest.length === 0) {
      const block = open.pop();
      if (!block || (keyword === 'else' && block.inElse)) refuse(`has an ${keyword} that belongs to no if`);
      else if (keyword === 'else') open.push({ chosen: !block.chosen, inElse: true });
    } else if (action.trim() === '.controlPlane') refuse('prints all of .controlPlane, and not its version');
    else if (!/^\/\*.*\*\/$/s.test(action)) output += String(evaluate(words));
    at += whole.length;
    if (trimsAfter) at = template.length - template.slice(at).trimStart().length;
  }
  if (open.length > 0) refuse('ends the file inside an if');
  return output + template.slice(at);
}

function parseExpression([name = '', ...words]: string[]): Expression | undefined {
  if (words.length === 0) return name === '.controlPlane' ? (version) => version !== undefined : parseText(name);
  const [first, second] = words.map(parseText);
  if (!first) return undefined;
  if ((name === 'eq' || name === 'ne') && second && words.length === 2) {
    return (version) => (first(version) === second(version)) === (name === 'eq');
  }
  const bounds = words.slice(1);
  if (name !== 'slice' || bounds.length > 2 || !bounds.every((word) => /^(0|[1-9]\d*)$/.test(word))) return undefined;
  return (version) => String(first(version)).slice(...bounds.map(Number));
}

function parseText(word: string): Expression | undefined {
  if (word === '.controlPlane.version') return (version) => version ?? '';
  if (/^`[^`]*`$/.test(word)) return () => word.slice(1, -1);
  return /^"([^"\\\p{Cc}]|\\["\\nrt])*"$/u.test(word) ? (): string => JSON.parse(word) as string : undefined;
}
