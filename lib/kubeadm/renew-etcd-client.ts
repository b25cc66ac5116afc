import { assignments, readMinified } from '../bootstrap/shell.ts';
import { renewalCheckSeconds, timerUnits } from '../bootstrap/timer.ts';
import { memoizeBy } from '../cache/memoize.ts';
import { addedCommand } from './added-commands.ts';

/** The name in the message with the API servers' client certificate. No Machine can have it. */
export const API_SERVERS = 'apiserver_client';

/** The name in a machine's answer. A KubeadmControlPlane can't tell a machine its own name, so this is its address. */
export const senderAt = (address: string): string => address.replaceAll(':', '-');

const NAME = 'renew-etcd-client';
const SCRIPT = `/etc/kubernetes/${NAME}.sh`;
const SOURCE = [
  assignments({ NAME: API_SERVERS }),
  readMinified(new URL('../bootstrap/certificate.sh', import.meta.url)),
  readMinified(new URL(`${NAME}.sh`, import.meta.url)),
].join('');

export const isRenewalCommand = (command: string): boolean => command.endsWith(` ${NAME}`);

/** The command that starts the timer. If it fails, the boot goes on, and the machine is later replaced instead. */
export const renewalCommand = memoizeBy(String, (lifetimeSeconds: number | undefined): string => {
  const units = timerUnits({
    name: NAME,
    description: "Renew the API server's client certificate for etcd",
    command: `/bin/bash ${SCRIPT}`,
    seconds: renewalCheckSeconds(lifetimeSeconds ?? Infinity),
  });
  const write = (path: string, content: string): string => `cat >"\${QUORATE_ROOT:-}${path}" <<'EOF'\n${content}EOF\n`;
  return addedCommand(
    NAME,
    [
      'mkdir -p "${QUORATE_ROOT:-}"/etc/{kubernetes,systemd/system}\n',
      write(SCRIPT, SOURCE),
      ...units.map(({ name, content }) => write(`/etc/systemd/system/${name}`, content)),
      `systemctl enable --now ${NAME}.timer || true\n`,
    ].join(''),
  );
});
