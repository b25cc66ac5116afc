import * as demo from '../../services/sandbox/demo/versions.ts';

/** The versions that tests upgrade between: the demo's, unless QUORATE_TEST_ETCD names two others for etcd. */

const given = process.env.QUORATE_TEST_ETCD || `${demo.FROM.etcd},${demo.TO.etcd}`;
const [, from, to] = /^(\d+\.\d+\.\d+),(\d+\.\d+\.\d+)$/.exec(given) ?? [];
if (from === to) {
  throw new Error(`QUORATE_TEST_ETCD must be two different versions, such as 3.5.33,3.6.14, not "${given}".`);
}

export const FROM = { ...demo.FROM, etcd: from };
export const TO = { ...demo.TO, etcd: to };
