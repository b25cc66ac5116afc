import type { Trend, Turnover } from '../../../tools/plan/recorder.ts';
import type { Plan } from '../../../tools/plan/plan.ts';
import { adviceOn } from '../../../functions/view/remedies.ts';
import { table, type Line, type Span } from './terminal.ts';
import { counted } from '../../dashboard/page/format.js';

const INDENT = '  ';

export function planLines(plan: Plan): Line[] {
  const { cluster, steps, assumptions, timing } = plan;
  const numbered = steps.map(({ kind, message }, index) => [
    String(index + 1).padStart(String(steps.length).length),
    kind,
    message,
  ]);
  const blocks: Line[][] = [
    [{ text: plan.machines ? `${cluster}: ${counted(steps.length, 'step')}` : cluster, colour: 'bold' }],
    table(numbered, INDENT),
    steps.length > 0 ? table(figures(plan)) : [],
    timing ? ['When:', ...timing.map((text) => `${INDENT}${text}`)] : [],
    assumptions.length > 0 ? ['This assumes:', ...assumptions.map((text) => `${INDENT}${text}`)] : [],
    ending(plan),
  ];
  return blocks.flatMap((block) => (block.length > 0 ? ['', ...block] : [])).slice(1);
}

function figures({ machines, faultTolerance, servingApiServers }: Plan): Span[][] {
  if (!machines) return [];
  const { etcd, controlPlane, now, peak, after, spare } = machines;
  const split = (of: (turnover: Turnover) => number): string =>
    `${of(etcd) + of(controlPlane)} (etcd ${of(etcd)}, control plane ${of(controlPlane)})`;
  const added = ({ created, replaced }: Turnover): number => created - replaced;
  const removed = ({ deleted, replaced }: Turnover): number => deleted - replaced;
  const rows: [string, Span | false | undefined][] = [
    ['Machines replaced', split(({ replaced }) => replaced)],
    ['Machines added', [etcd, controlPlane].some(added) && split(added)],
    ['Machines removed', [etcd, controlPlane].some(removed) && split(removed)],
    ['Spare machines needed', `${spare} (${now} now, ${peak} at the peak, ${after} in the end)`],
    ['Lowest fault tolerance', faultTolerance ? tolerance(faultTolerance, now === 0) : 'not known'],
    ['Fewest API servers', now > 0 && servingApiServers && trend(servingApiServers, String)],
  ];
  return rows.flatMap(([label, value]) => (value ? [[`${label}:`, value]] : []));
}

function tolerance(figure: Trend, isNew: boolean): Span {
  const format = (failures: number): string => (failures < 0 ? 'no quorum' : String(failures));
  if (isNew) return `${format(figure.lowest)} while it is built (${format(figure.after)} in the end)`;
  const text = trend(figure, format);
  return figure.lowest > 0 ? text : { text, colour: 'yellow' };
}

function trend({ now, lowest, after }: Trend, format: (value: number) => string): string {
  return `${format(lowest)} (${format(now)} now, ${format(after)} in the end)`;
}

function ending({ ending, steps }: Plan): Line[] {
  if (ending.kind === 'settled') {
    return [{ text: steps.length > 0 ? 'It ends settled.' : 'There is nothing to do.', colour: 'green' }];
  }
  if (ending.kind === 'failing') {
    const problems = ending.problems.map((problem) => `${INDENT}${problem}`);
    return [{ text: 'It does not settle, because etcd would not start on a new machine:', colour: 'red' }, ...problems];
  }
  if (ending.kind === 'unknown') {
    const what = steps.length > 0 ? 'The rest' : 'This';
    return [{ text: `${what} can't be predicted. ${ending.why}`, colour: 'yellow' }];
  }
  return [
    { text: 'It does not settle. It ends in a wait:', colour: 'yellow' },
    ...ending.waits.flatMap(({ kind, reason, message }) => {
      const { needs, remedy } = adviceOn(reason);
      const advice = needs === 'time' ? [] : [`${INDENT}${INDENT}What to do: ${remedy}`];
      return [`${INDENT}${kind}: ${reason}. ${message}`, ...advice];
    }),
  ];
}
