import { z } from 'zod';
import type { Server } from '../../model/state.ts';
import { ROLES, serverFor } from '../cluster/queries.ts';
import type { Simulation } from '../engine/simulation.ts';

/** How a command or an expectation declares its words, so that a wrong or surplus one is an error. */

export type Command = (simulation: Simulation, words: string[]) => unknown;
type Parsed<Schemas extends z.ZodType[]> = { -readonly [K in keyof Schemas]: z.output<Schemas[K]> };

export const Role = z.enum(ROLES);
export const Count = z.coerce.number().int().min(0);

export function parseWord<S extends z.ZodType>(schema: S, word: string | undefined): z.output<S> {
  const { success, data, error } = schema.safeParse(word);
  if (success) return data;
  throw new Error(word === undefined ? 'a word is missing' : `"${word}" is wrong: ${error.issues[0]?.message}`);
}

/** `run` gets the parsed words. */
export function command<const Schemas extends z.ZodType[]>(
  schemas: Schemas,
  run: (simulation: Simulation, ...parsed: Parsed<Schemas>) => unknown,
): Command {
  return (simulation, words) => {
    if (words.length > schemas.length) throw new Error(`"${words[schemas.length]}" is a word too many`);
    return run(simulation, ...(schemas.map((schema, index) => parseWord(schema, words[index])) as Parsed<Schemas>));
  };
}

/** `run` gets the words that follow the parsed ones as a list. */
export function commandWithList<const Schemas extends z.ZodType[]>(
  schemas: Schemas,
  run: (simulation: Simulation, list: string[], ...parsed: Parsed<Schemas>) => unknown,
): Command {
  return (simulation, words) =>
    command(schemas, (_, ...parsed) => run(simulation, words.slice(schemas.length), ...parsed))(
      simulation,
      words.slice(0, schemas.length),
    );
}

/** The first word names a server, in any way that `serverFor` knows. */
export function serverCommand<const Schemas extends z.ZodType[]>(
  schemas: Schemas,
  run: (simulation: Simulation, server: Server, ...parsed: Parsed<Schemas>) => unknown,
): Command {
  return (simulation, [target = '', ...words]) => {
    const server = required(serverFor(simulation.state, target), `there is no server "${target}"`);
    return command(schemas, (_, ...parsed) => run(simulation, server, ...parsed))(simulation, words);
  };
}

export function runNamed(
  table: Record<string, Command>,
  simulation: Simulation,
  [name = '', ...words]: string[],
): unknown {
  if (!Object.hasOwn(table, name)) throw new Error(`"${name}" is none of ${Object.keys(table).join(', ')}`);
  return table[name]?.(simulation, words);
}

/** The command is well formed, but finds nothing to act on. That fails a scenario, and a random history goes on. */
export class NoEffect extends Error {}

export function required<T>(value: T | undefined | false, otherwise: string): T {
  if (value === undefined || value === false) throw new NoEffect(`it has no effect, because ${otherwise}`);
  return value;
}
