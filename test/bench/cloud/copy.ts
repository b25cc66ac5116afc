import { createPrivateKey, randomBytes, randomUUID, sign, X509Certificate } from 'node:crypto';
import { controlPlaneRevision } from '../../../lib/api/revision.ts';
import { generateKey, publicKeyHash, publicKeyPem } from '../../../lib/pki/keys.ts';

/** Makes copies of one settled cluster, each with names, UIDs, addresses, etcd IDs and certificates of its own. */

// Making an RSA key takes as long as the rest of ten copies.
const POOLED_KEYS = 8;
// Status lists members by their addresses as text. So a copy's four must be equally long, to keep the original's order.
const FIRST_HOST = 12;
const COPIES_PER_BLOCK = 61;
const UID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;
const ETCD_ID_PREFIX = 'fedcba9876';

const escaped = (pem) => JSON.stringify(pem).slice(1, -1);
const spki = (key) => key.export({ format: 'der', type: 'spki' });
const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]));
const withData = (object, change) =>
  object.kind === 'Secret' ? { ...object, data: mapValues(object.data, change) } : object;

/** The same certificate with another serial number, signed by another RSA key, and perhaps for another public key. */
function signAgain(pem, issuerKey, publicKey?) {
  const { raw, serialNumber, publicKey: formerKey } = new X509Certificate(pem);
  const der = Buffer.from(raw);
  randomBytes(8).copy(der, der.indexOf(Buffer.from(serialNumber, 'hex')) + 1);
  publicKey?.copy(der, der.indexOf(spki(formerKey)));
  // The certificate and its signed part each begin with a tag and a length, in four bytes.
  const signature = sign('sha256', der.subarray(4, 8 + der.readUInt16BE(6)), issuerKey);
  signature.copy(der, der.length - signature.length);
  return `-----BEGIN CERTIFICATE-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`;
}

async function pooledKey() {
  const pem = await generateKey('RSA-2048');
  const publicPem = publicKeyPem(pem);
  const der = Buffer.from(publicPem.replace(/-.*-/g, ''), 'base64');
  return { pem, publicPem, der, object: createPrivateKey(pem), hash: publicKeyHash(pem) };
}

/** `objects` are those of the management cluster, by their key in its etcd. `workload` is a SimulatedCluster's snapshot. */
export async function copier({ name, objects, workload }) {
  const decoded = mapValues(objects, (object) => withData(object, atob));
  const original = JSON.stringify({ objects: decoded, workload });
  const find = (kind, called) =>
    Object.values(decoded).find((object) => object.kind === kind && object.metadata.name === called);
  const secret = (purpose) => find('Secret', `${name}-${purpose}`).data;
  const client = atob(/client-certificate-data"?: "?([\w+/=]+)/.exec(secret('kubeconfig').value)[1]);
  const { spec } = find('ControlPlane', name);
  const addresses = [workload.endpoint.host, ...workload.state.servers.map(({ address }) => address)];
  const network = addresses[0].split('.', 2).join('.');
  const uids = [...new Set(original.match(UID))];
  const roots = ['ca', 'etcd', 'proxy', 'sa'].map(secret);
  const hashes = roots.map((root) => publicKeyHash(root['tls.key']));
  const pool = await Promise.all(Array.from({ length: POOLED_KEYS }, pooledKey));

  /** Pairs of a text in the original and what takes its place. */
  function replacements(index) {
    const keys = roots.map((_, offset) => pool[(index + offset) % POOLED_KEYS]);
    const pems = roots.flatMap(({ 'tls.crt': cert, 'tls.key': key }, n) => [
      [key, keys[n].pem],
      [cert, cert.includes('CERTIFICATE') ? signAgain(cert, keys[n].object, keys[n].der) : keys[n].publicPem],
    ]);
    pems.push([client, signAgain(client, keys[0].object)]);
    const renamed = JSON.parse(JSON.stringify(spec).replaceAll(`"${name}"`, `"c${index}"`));
    return [
      ...pems.flatMap((pair) => [pair.map(escaped), pair.map((pem) => btoa(pem))]),
      ...[64, 16].flatMap((digits) => hashes.map((hash, n) => [hash, keys[n].hash].map((h) => h.slice(0, digits)))),
      ...uids.map((uid) => [uid, randomUUID()]),
      ...addresses.map((address, n) => {
        const host = FIRST_HOST + (index % COPIES_PER_BLOCK) * addresses.length + n;
        return [address, `${network}.${2 + Math.floor(index / COPIES_PER_BLOCK)}.${host}`];
      }),
      [controlPlaneRevision(spec), controlPlaneRevision(renamed)],
      [ETCD_ID_PREFIX, `f${index.toString(16).padStart(9, '0')}`],
      [name, `c${index}`],
    ];
  }

  const patterns = replacements(0).map(([text]) => (text === name ? `\\b${name}\\b` : RegExp.escape(text)));
  // The texts to replace are at the odd places.
  const parts = original.split(new RegExp(`(${patterns.join('|')})`));
  return (index) => {
    const table = new Map(replacements(index));
    const copy = JSON.parse(parts.map((part, place) => (place % 2 ? table.get(part) : part)).join(''));
    return { objects: mapValues(copy.objects, (object) => withData(object, btoa)), workload: copy.workload };
  };
}
