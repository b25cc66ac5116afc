/**
 * Shows a task on stderr, with a dot for every two seconds that it lasts. Stdout belongs to the command.
 *
 * @type {(what: string, work: () => Promise<void>) => Promise<void>}
 */
export async function withProgress(what, work) {
  const started = Date.now();
  process.stderr.write(`${what} .`);
  const ticker = setInterval(() => process.stderr.write('.'), 2000);
  try {
    await work();
    process.stderr.write(` ${Math.round((Date.now() - started) / 1000)} s`);
  } finally {
    clearInterval(ticker);
    process.stderr.write('\n');
  }
}
