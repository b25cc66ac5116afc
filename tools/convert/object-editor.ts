import { isMapping, mapLeaves, startsWith, valueAt, type Mapping, type Path } from '../../lib/manifests/values.ts';

/** `loss`: the output does less than the input, or may. `refusal`: it can't be used until a person corrects it. */
export type Severity = 'info' | 'loss' | 'refusal';

/** A note for the user about a field, with the field's path in the input. */
export interface Note {
  path: Path;
  message: string;
  severity: Severity;
}

/** What a `convert` function returns for a value that it can't carry over. */
export class Unconvertible {
  readonly reason: string;

  constructor(reason: string) {
    this.reason = reason;
  }
}

/** Moves a field, converts its value, or both. The paths are separated by dots. */
export interface Move {
  from: string;
  to: string;
  convert?: (value: unknown) => unknown;
}

export const dotted = (path: string): Path => path.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key));

export function withPrefix(prefix: string, moves: readonly Move[]): Move[] {
  return moves.map((move) => ({ ...move, from: `${prefix}.${move.from}`, to: `${prefix}.${move.to}` }));
}

/** Edits a copy of an object. It tracks moved fields, so that notes and comments refer to the right path. */
export class ObjectEditor {
  readonly object: Mapping;
  readonly notes: Note[] = [];
  readonly #moves: { from: Path; to: Path }[] = [];

  constructor(original: Mapping) {
    this.object = mapLeaves(original) as Mapping;
  }

  get(path: Path): unknown {
    return valueAt(this.object, path) ?? undefined;
  }

  set(path: Path, value: unknown): void {
    let parent = this.object;
    for (const [depth, key] of path.slice(0, -1).entries()) {
      const isIndexed = Array.isArray(parent[key]) && typeof path[depth + 1] === 'number';
      if (!isIndexed && !isMapping(parent[key])) {
        this.drop(path.slice(0, depth + 1), 'It must be a mapping.');
        parent[key] = {};
      }
      parent = parent[key] as Mapping;
    }
    parent[String(path.at(-1))] = value;
  }

  /** Sets a field that the original should not have, with a note if it did. */
  add(path: Path, value: unknown): void {
    this.drop(path, 'The conversion sets it.');
    this.set(path, value);
  }

  /** Removes a field without a note. Use it only when the meaning of the field is kept in some other way. */
  remove(path: Path): unknown {
    const value = this.get(path);
    const parent = this.get(path.slice(0, -1));
    if (isMapping(parent)) delete parent[String(path.at(-1))];
    return value;
  }

  removeIfEmpty(path: Path): void {
    const value = this.get(path) ?? {};
    if (isMapping(value) && Object.keys(value).length === 0) this.remove(path);
  }

  /** Removes a field, and reports the loss if it was set. */
  drop(path: Path, reason: string): void {
    if (this.remove(path) !== undefined) this.noteLost(path, reason);
  }

  /** Removes a field that has no effect, with a note if it was set. */
  leaveOut(path: Path, reason: string): void {
    if (this.remove(path) !== undefined) this.note(path, `is not carried over, which changes nothing. ${reason}`);
  }

  /** The value is never shown: any field may hold a secret, and notes end up in the logs of CI. */
  noteLost(path: Path, reason: string): void {
    this.note(path, `is not carried over, so its value is lost. ${reason}`, 'loss');
  }

  note(path: Path, message: string, severity: Severity = 'info'): void {
    const original = this.#moves.reduceRight((each, { from, to }) => rebase(each, to, from), path);
    this.notes.push({ path: original, message, severity });
  }

  move({ from, to, convert = (same): unknown => same }: Move): void {
    const [source, target] = [dotted(from), dotted(to)];
    if (this.get(source) === undefined) return;
    const isTaken = from !== to && this.get(target) !== undefined;
    const value = isTaken ? new Unconvertible(`${to} is set too.`) : convert(this.get(source));
    if (value instanceof Unconvertible) return this.drop(source, value.reason);
    if (from !== to) this.remove(source);
    this.set(target, value);
    this.#moves.push({ from: source, to: target });
  }

  /** Where a field of the original is now. */
  readonly destination = (path: Path): Path => this.#moves.reduce((each, { from, to }) => rebase(each, from, to), path);
}

function rebase(path: Path, prefix: Path, replacement: Path): Path {
  return startsWith(path, prefix) ? [...replacement, ...path.slice(prefix.length)] : path;
}
