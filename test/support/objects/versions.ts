import * as demo from '../../../tools/sandbox/demo/versions.ts';
import { prepareMachines } from '../../../tools/sandbox/machines.ts';

/** `npm run test:real` and `npm run chaos:real` set it. */
export const ON_REAL_MACHINES = process.env.QUORATE_TEST_MACHINES === 'real';

function chosen(given) {
  const [, from, to] = /^(\d+\.\d+\.\d+),(\d+\.\d+\.\d+)$/.exec(given) ?? [];
  if (from === to) {
    throw new Error(`QUORATE_TEST_ETCD must be two different versions, such as 3.5.33,3.6.14, not "${given}".`);
  }
  return { from: { ...demo.FROM, etcd: from }, to: { ...demo.TO, etcd: to } };
}

async function ofDemo() {
  if (!ON_REAL_MACHINES) return { from: demo.FROM, to: demo.TO };
  return demo.versionsIn((await prepareMachines({ machines: 'real' })).image);
}

const given = process.env.QUORATE_TEST_ETCD;

/**
 * The versions that tests upgrade between: the demo's, unless QUORATE_TEST_ETCD names two others for etcd. On real
 * machines the demo's two are the same for etcd, unless QUORATE_ETCD_DIRS has a newer patch than Debian's.
 */
export const { from: FROM, to: TO } = given ? chosen(given) : await ofDemo();
