import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Etcd3 } from 'etcd3';
import { Agent, request } from 'undici';
import { networkOf, PORTS } from '../../../tools/sandbox/network.ts';

/** The etcd of the benchmark's own sandbox. Writing to it is many times as fast as going through the API server. */

function access(paths) {
  const [ca, cert, key] = ['etcd-ca.crt', 'etcd.crt', 'etcd.key'].map((file) => readFileSync(join(paths.pki, file)));
  return { host: networkOf(paths)[0].host, ca, cert, key };
}

export function managementEtcd(paths) {
  const { host, ca, cert, key } = access(paths);
  // gRPC sends the address as the TLS server name, which Node would warn of in the middle of the report.
  process.noDeprecation = true;
  return new Etcd3({
    hosts: `https://${host}:${PORTS.etcd}`,
    credentials: { rootCertificate: ca, certChain: cert, privateKey: key },
    grpcOptions: { 'grpc.enable_http_proxy': 0 },
    defaultCallOptions: () => ({ deadline: Date.now() + 120_000 }),
  });
}

/** A real member's metrics, for the simulated ones to serve. */
export async function metricsOfManagementEtcd(paths) {
  const { host, ...connect } = access(paths);
  const options = { dispatcher: new Agent({ connect }), signal: AbortSignal.timeout(10_000) };
  return (await request(`https://${host}:${PORTS.etcd}/metrics`, options)).body.text();
}
