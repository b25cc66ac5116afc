import { execFileSync } from 'node:child_process';

/** A program around the parser of Cluster API's Docker provider. docs/reference/setup.md says what it does. */
export const DOCKER_PARSER = process.env.QUORATE_DOCKER_PARSER;

/** What that provider would run in a machine's container, in place of cloud-init. */
export function dockerCommands(bootstrapData, kubernetesVersion) {
  const options = { input: bootstrapData, stdio: 'pipe', timeout: 60_000 };
  const commands = JSON.parse(execFileSync(DOCKER_PARSER, [kubernetesVersion], options).toString());
  return commands.map(({ words, stdin }) => ({ words, stdin: Buffer.from(stdin, 'base64') }));
}
