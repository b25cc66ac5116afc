import { isMapping, mapLeaves, valueAt, type Mapping, type Path } from '../../lib/manifests/values.ts';

/** A note for the user about a field, with the field's path in the input. */
export interface Note {
  path: Path;
  message: string;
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

export const dotted = (path: string): string[] => path.split('.');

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
      if (!isMapping(parent[key])) {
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

  /** Removes a field, with a note if it was set. */
  drop(path: Path, reason: string): void {
    if (this.remove(path) !== undefined) this.noteDropped(path, reason);
  }

  noteDropped(path: Path, reason: string): void {
    this.note(path, `is not carried over. ${reason}`);
  }

  note(path: Path, message: string): void {
    const original = this.#moves.reduceRight((each, { from, to }) => rebase(each, to, from), path);
    this.notes.push({ path: original, message });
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
  return prefix.every((key, index) => path[index] === key) ? [...replacement, ...path.slice(prefix.length)] : path;
}
