import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Keys and CAs as organisations make them, with the `openssl` command. */

/** Runs it in a directory that holds `files`, and returns what it printed. */
export function openssl(args, files = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'quorate-openssl-'));
  try {
    for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
    execFileSync('openssl', [...args, '-out', 'out'], { cwd, stdio: 'pipe', timeout: 120_000 });
    return readFileSync(join(cwd, 'out'), 'utf8');
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

export const newKey = (algorithm, ...options) =>
  openssl(['genpkey', '-algorithm', algorithm, ...options.flatMap((option) => ['-pkeyopt', option])]);
export const ecKey = (curve = 'P-256', ...options) => newKey('EC', `ec_paramgen_curve:${curve}`, ...options);
export const rsaKey = (bits = 2048) => newKey('RSA', `rsa_keygen_bits:${bits}`);

export const AS_CA = ['basicConstraints=critical,CA:TRUE', 'keyUsage=critical,keyCertSign,cRLSign'];

/** Self-signed unless it has an `issuer`. With `extensions: []`, OpenSSL 3.0 makes a certificate of version 1. */
export function newCa({
  key = ecKey(),
  subject = '/CN=Example CA',
  issuer,
  extensions = AS_CA,
  days = 3650,
  mask = 'utf8only',
  more = [],
} = {}) {
  const config = ['[req]', 'distinguished_name=dn', `string_mask=${mask}`, '[dn]'].join('\n');
  const request = openssl(
    ['req', '-new', '-config', 'config', '-utf8', '-multivalue-rdn', '-subj', subject, '-key', 'key'],
    { key, config },
  );
  const signer = issuer ? ['-CA', 'issuer.crt', '-CAkey', 'issuer.key'] : ['-signkey', 'key'];
  const withExtensions = extensions.length > 0 ? ['-extfile', 'extensions'] : [];
  const files = {
    key,
    request,
    extensions: extensions.join('\n'),
    ...(issuer && { 'issuer.crt': issuer.cert, 'issuer.key': issuer.key }),
  };
  const cert = openssl(
    ['x509', '-req', '-in', 'request', '-days', String(days), ...signer, ...withExtensions, ...more],
    files,
  );
  return { cert, key };
}

/** The same CA, with the same key, for longer. */
export const signedAgain = ({ cert, key }, days) => ({
  cert: openssl(['x509', '-in', 'cert', '-signkey', 'key', '-days', String(days)], { cert, key }),
  key,
});
