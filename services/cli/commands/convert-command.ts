import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { InvalidArgumentError, type Command } from 'commander';
import type { ConvertOptions, Outcome } from '../../../tools/convert/convert.ts';
import { VERSION_PATTERN } from '../../../lib/api/versions.ts';
import { EXIT } from '../actions/exit-codes.ts';

const EXIT_CODES: Record<Outcome, number> = {
  complete: EXIT.ok,
  empty: EXIT.unsuccessful,
  refused: EXIT.unsuccessful,
  lossy: EXIT.declined,
};
const EXIT_HELP = `
Exit codes:
  ${EXIT.ok}  Done
  ${EXIT.error}  An error
  ${EXIT.unsuccessful}  There was nothing to convert, or the output would be refused
  ${EXIT.declined}  Something that has an effect is lost, and --accept-loss was not given`;
const LOSS_ADVICE =
  'The output lacks something that the input has. Correct that, or run this again with --accept-loss.';

export function addConvertCommand(program: Command): void {
  program
    .command('convert')
    .description(
      "turn KubeadmControlPlane, ClusterClass and EtcdadmCluster manifests into Quorate's, on standard output",
    )
    .argument('<file>', 'YAML or JSON, or - for standard input')
    .option('--keep-kubeadm', 'keep the KubeadmControlPlane, and only opt it in to the EtcdCluster')
    .option('--adopt', "etcd is running: where it has no status, adopt the KubeadmControlPlane's endpoints")
    .option('--etcd-version <version>', 'for an EtcdadmCluster that states none', version)
    .option('--accept-loss', 'succeed even if something that has an effect is not carried over')
    .addHelpText('after', EXIT_HELP)
    .action(convertFile);
}

function version(text: string): string {
  if (VERSION_PATTERN.test(text)) return text;
  throw new InvalidArgumentError('It must be a version, such as 3.6.5.');
}

async function convertFile(file: string, options: ConvertOptions & { acceptLoss?: boolean }): Promise<void> {
  const [{ convert }, { parseDocuments }, { readSource, sourceName }] = await Promise.all([
    import('../../../tools/convert/convert.ts'),
    import('../../../lib/manifests/documents.ts'),
    import('../../../lib/manifests/source.ts'),
  ]);
  const source = parseDocuments(await readSource(file), sourceName(file), { templates: true });
  const { documents, notes, ...result } = convert(source, options);
  const outcome = result.outcome === 'lossy' && options.acceptLoss ? 'complete' : result.outcome;
  if (outcome === 'lossy') notes.push(LOSS_ADVICE);
  process.exitCode = EXIT_CODES[outcome];
  await print(
    notes.map((note) => `${note}\n`),
    process.stderr,
  );
  await print(
    documents.map((text, index) => (index === 0 ? text : `---\n${text}`)),
    process.stdout,
  );
}

async function print(texts: string[], stream: NodeJS.WritableStream): Promise<void> {
  try {
    await pipeline(Readable.from(texts), stream, { end: false });
  } catch (error) {
    // The reader, such as `head`, has closed the pipe.
    if ((error as NodeJS.ErrnoException).code !== 'EPIPE') throw error;
  }
}
