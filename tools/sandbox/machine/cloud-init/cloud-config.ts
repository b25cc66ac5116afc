import { gunzipSync } from 'node:zlib';
import { parseDocument } from 'yaml';
import { z } from 'zod';

const File = z.object({
  path: z.string(),
  content: z.union([z.string(), z.instanceof(Uint8Array)]).nullish(),
  encoding: z.string().nullish(),
  permissions: z.union([z.string().regex(/^(0o)?[0-7]+$/), z.number()]).nullish(),
  append: z.boolean().nullish(),
});
const Commands = z.array(z.union([z.string(), z.array(z.coerce.string())])).nullish();
// Users, disks and NTP have no meaning for a directory.
const Sections = z.object({ write_files: z.array(File).nullish(), bootcmd: Commands, runcmd: Commands });

export interface CloudConfig {
  files: { path: string; content: Buffer; mode: number; append: boolean }[];
  /** Lines of shell. */
  bootcmd: string[];
  runcmd: string[];
}

export function parseCloudConfig(text: string): CloudConfig {
  if (!text.startsWith('#cloud-config')) throw new Error('the bootstrap data is not cloud-config');
  const document = parseDocument(text, { version: '1.1' });
  const [error] = document.errors;
  // The parser's own message quotes the text, which holds keys.
  if (error) throw new Error(`the bootstrap data is not valid YAML (line ${error.linePos?.[0].line ?? 1})`);
  const sections = Sections.safeParse(document.toJS() ?? {});
  if (!sections.success) {
    throw new Error(`the bootstrap data has an unusable ${sections.error.issues[0]?.path.join('.') || 'body'}`);
  }
  const { write_files: files, bootcmd, runcmd } = sections.data;
  return {
    files: (files ?? []).map((file) => ({
      path: file.path,
      content: decode(file),
      mode:
        typeof file.permissions === 'string'
          ? parseInt(file.permissions.replace('o', ''), 8)
          : (file.permissions ?? 0o644),
      append: file.append ?? false,
    })),
    bootcmd: (bootcmd ?? []).map(asShell),
    runcmd: (runcmd ?? []).map(asShell),
  };
}

function decode({ path, content, encoding }: z.infer<typeof File>): Buffer {
  const raw = Buffer.from(content ?? '');
  const bytes = /b(ase)?64/.test(encoding ?? '') ? Buffer.from(raw.toString(), 'base64') : raw;
  try {
    return encoding?.startsWith('gz') ? gunzipSync(bytes) : bytes;
  } catch {
    throw new Error(`the content of ${path} is not ${encoding}`);
  }
}

export function asShell(command: string | string[]): string {
  if (typeof command === 'string') return command;
  return command.map((word) => `'${word.replaceAll("'", String.raw`'\''`)}'`).join(' ');
}
