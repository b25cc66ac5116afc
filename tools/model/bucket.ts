import { Readable } from 'node:stream';
import type { Objects } from '../../lib/backup/sealed-objects.ts';

type Ask = <T>(perform: () => T, write?: { to: 'storage'; verb: 'save' | 'erase'; path: string }) => Promise<T>;

/** Single objects, for the real code of the log of changes to work on. Each is kept in base64, under its key. */
export function bucketOver(state: { objects?: Record<string, string> }, ask: Ask): Objects {
  return {
    async write(path, content) {
      const bytes = Buffer.concat((await Readable.from(content, { objectMode: false }).toArray()) as Buffer[]);
      const put = (): void => void (state.objects = { ...state.objects, [path]: bytes.toString('base64') });
      await ask(put, { to: 'storage', verb: 'save', path });
    },
    async read(key) {
      const stored = await ask(() => state.objects?.[key]);
      return stored === undefined ? undefined : Readable.from(Buffer.from(stored, 'base64'));
    },
    async *entries(prefix, { shallow } = {}) {
      const keys = (await ask(() => Object.keys(state.objects ?? {}))).filter((key) => key.startsWith(prefix));
      const cut = (key: string): string => key.slice(0, key.indexOf('/', prefix.length) + 1 || undefined);
      for (const key of new Set(shallow ? keys.sort().map(cut) : keys.sort())) yield { key, sizeBytes: 0 };
    },
    delete(path) {
      const erase = (): void => {
        const { [path]: _, ...others } = state.objects ?? {};
        state.objects = others;
      };
      return ask(erase, { to: 'storage', verb: 'erase', path });
    },
  };
}
