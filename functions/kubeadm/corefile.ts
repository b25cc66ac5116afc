import { isOlder, releaseIn } from '../../lib/api/versions.ts';

/** Whether another release of CoreDNS would start with the Corefile that the present one runs with. */

/** The newest minor version whose source and release notes `REFUSED` was compared with. */
export const NEWEST_COREDNS = '1.14';

/** From each release on, CoreDNS exits if a line matches. A plugin's option is matched with the plugin's name before it. */
const REFUSED: [release: string, line: RegExp, remedy: string][] = [
  ['1.5.0', /^proxy\b(?! >)/, 'use the forward plugin in its place'],
  ['1.5.0', /^(file|auto) > no_reload\b/, 'write "reload 0" in its place'],
  ['1.7.0', /^federation\b(?! >)/, 'remove it'],
  ['1.7.0', /^kubernetes > (upstream|resyncperiod)\b/, 'remove it'],
  ['1.8.0', /^(kubernetes|file|auto|secondary) > transfer to\b/, 'remove it, and add the transfer plugin afterwards'],
  ['1.12.4', /^header > (set|clear)\b/i, 'write "response" before it'],
  ['1.13.2', /^forward > failover\b.* NOERROR\b/i, 'take NOERROR out of it'],
  ['1.14.4', /^(health > (?!lameduck\b)|ready > (?!monitor\b)|log > (?!class\b)|(any|chaos) > )/, 'remove it'],
];

/** Why CoreDNS should not go from one tag to the other. As under a KubeadmControlPlane, it only goes up, to a known version. */
export function coreDnsProblem(fromTag: string, toTag: string, corefile: string | undefined): string | undefined {
  if (fromTag === toTag) return undefined;
  const [from, to] = [fromTag, toTag].map(releaseIn);
  if (to === undefined) return `the tag ${toTag} shows no version. Give dns.imageTag three numbers, as in v1.12.1`;
  if (from === to) return undefined;
  // An image that has a digest and no tag is checked as if it were the oldest.
  if (from === undefined && fromTag !== '') return `its tag ${fromTag} shows no version. Set its image yourself`;
  if (isOlder(to, from)) return `${toTag} is older, and may not know all that the Corefile uses. Correct dns.imageTag`;
  if (isOlder(NEWEST_COREDNS, to.replace(/\.\d+$/, '')))
    return `Quorate can't check a Corefile for a version after ${NEWEST_COREDNS}. Check it, and set the image yourself`;
  if (corefile === undefined)
    return 'the ConfigMap kube-system/coredns has no Corefile to check. Check yours, and set the image yourself';
  const edits = directivesIn(corefile).flatMap(({ line, name, text }) =>
    REFUSED.filter(([release, pattern]) => !isOlder(to, release) && pattern.test(text)).map(
      // The arguments are left out, because some plugins take passwords.
      ([, , remedy]) => `line ${line} has "${name}": ${remedy}`,
    ),
  );
  if (edits.length === 0) return undefined;
  return `${toTag} would not start with the Corefile in the ConfigMap kube-system/coredns, where ${edits.slice(0, 5).join('; ')}`;
}

interface Directive {
  line: number;
  name: string;
  /** Such as `cache 30` for a plugin, and `kubernetes > pods insecure` for an option. */
  text: string;
}

const TOKEN = /"((?:\\.|[^"\\])*)"|#[^\n]*|\n|[^\s#]+/gs;

/** Each line that names a plugin or one of its options. */
function directivesIn(corefile: string): Directive[] {
  const statements: { line: number; words: string[]; parents: string[] }[] = [];
  const parents: string[] = [];
  let [line, isNew] = [1, true];
  for (const [token, quoted] of corefile.matchAll(TOKEN)) {
    if (token === '{') parents.push(statements.at(-1)?.words[0] ?? '');
    else if (token === '}') parents.pop();
    if (/^[{}\n]$|^#/.test(token)) isNew = true;
    else {
      if (isNew) statements.push({ line, words: [], parents: [...parents] });
      statements.at(-1)?.words.push(quoted ?? token);
      isNew = false;
    }
    line += token.split('\n').length - 1;
  }
  // A Corefile with one server may leave out that server's braces.
  const serverDepth = statements[1]?.parents.length === 0 && !statements[0]?.words.at(-1)?.endsWith(',') ? 0 : 1;
  return statements.slice(1).flatMap(({ line: number, words, parents: above }) => {
    const path = [...above.slice(serverDepth), words.join(' ')];
    const isDirective = above.length >= serverDepth && path.length <= 2;
    return isDirective ? { line: number, name: words[0] ?? '', text: path.join(' > ') } : [];
  });
}
