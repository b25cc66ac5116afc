import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findOnPath } from '../../../lib/setup/executables.js';

const SYSTEM_TOOLS = ['chmod', 'cp', 'dirname', 'flock', 'ln', 'mkdir', 'readlink', 'rm', 'sleep'];

/** A home directory and a PATH with no conda tool, npm or Node on it, for set-up to run in without a network. */
export function fakeHost() {
  const home = mkdtempSync(join(tmpdir(), 'quorate setup '));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const at = (...parts) => join(home, ...parts);
  mkdirSync(at('bin'));
  for (const tool of SYSTEM_TOOLS) symlinkSync(findOnPath(tool), at('bin', tool));

  const write = (path, text) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), text, { mode: 0o755 });
    return at(path);
  };
  const script = (path, body) => write(path, `#!/bin/sh\n${body}\n`);
  const lines = (path) => (existsSync(at(path)) ? readFileSync(at(path), 'utf8').trim().split('\n') : []);

  /** Logs to ~/installs. Once its files are in place it fails if ~/fail exists, and waits while ~/hold does. */
  const condaTool = (name = 'micromamba') =>
    script(
      `bin/${name}`,
      `echo "$*" >> "$HOME/installs"
      while [ "$1" != --prefix ]; do shift; done
      mkdir -p "$2/bin"
      for program in etcd etcdctl kube-apiserver kube-controller-manager kubectl redis-server redis-cli; do
        echo '#!/bin/sh' > "$2/bin/$program" && chmod +x "$2/bin/$program"
      done
      ln -s '${process.execPath}' "$2/bin/node"
      echo 'chatter on stdout'
      if [ -e "$HOME/fail" ]; then echo 'the download broke off' >&2; exit 1; fi
      if [ -e "$HOME/hold" ]; then echo $$ > "$HOME/holder"; fi
      while [ -e "$HOME/hold" ]; do sleep 0.05; done`,
    );

  const start = (program, args = [], env = {}) => {
    const child = spawn(program, args, { cwd: home, env: { HOME: home, PATH: at('bin'), ...env } });
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
    const done = new Promise((resolve) => child.on('close', (code, signal) => resolve({ code, signal, ...output })));
    return { child, output, done };
  };
  return { at, write, script, lines, condaTool, start };
}

/** A zombie has ended too: in a container, nothing may be there to reap an orphan. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** Options for expect.poll, with which only the test's own timeout ends the wait. */
export const NO_TIME_LIMIT = { timeout: 60_000 };
