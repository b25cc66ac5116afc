import type { Finding } from '../../../tools/doctor/finding.ts';
import { counted } from '../../dashboard/page/format.js';
import { table, type Line, type Span } from './terminal.ts';

const LABELS: Record<Finding['result'], Span> = {
  passed: { text: 'passed', colour: 'green' },
  failed: { text: 'FAILED', colour: 'red' },
  warning: { text: 'warning', colour: 'yellow' },
  unchecked: { text: 'not checked', colour: 'cyan' },
};

export function doctorLines(findings: Finding[]): Line[] {
  const blocks = [...Map.groupBy(findings, ({ cluster }) => cluster)].map(([cluster, own]): Line[] => [
    { text: cluster ?? 'The management cluster', colour: 'bold' },
    ...table(own.flatMap(rowsOf), '  '),
    '',
  ]);
  const count = (result: Finding['result']): number => findings.filter((each) => each.result === result).length;
  const summary = `${count('failed')} failed, ${counted(count('warning'), 'warning')}, ${count('unchecked')} not checked, ${count('passed')} passed.`;
  return [...blocks.flat(), summary];
}

function rowsOf(finding: Finding): Span[][] {
  const row = [LABELS[finding.result], finding.check, finding.message];
  return finding.result === 'passed' ? [row] : [row, ['', '', `What to do: ${finding.remedy}`]];
}
