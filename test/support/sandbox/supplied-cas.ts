import { AS_CA, ecKey, newCa, newKey, openssl, rsaKey } from '../programs/openssl.ts';

/** What people put in a CA's Secret. Each is made when it is asked for. */

const having = (...extensions) => newCa({ extensions: [...AS_CA, ...extensions] });
const edited = (change, pair = newCa()) => ({ ...pair, ...change(pair) });
const both = (change) => edited(({ cert, key }) => ({ cert: change(cert), key: change(key) }));
const rekeyed = (args, pair = newCa()) =>
  edited(({ key }) => ({ key: openssl([...args, '-in', 'key'], { key }) }), pair);

function intermediate({ withRoot = false, root = newCa({ subject: '/CN=Root' }), ...options } = {}) {
  const { cert, key } = newCa({ issuer: root, ...options });
  return { cert: withRoot ? cert + root.cert : cert, key };
}

const SERVER_NAMES = ['localhost', 'kubernetes', 'default', 'svc', 'cluster.local', 'node-1', 'node-2'].map(
  (name) => `permitted;DNS:${name}`,
);

/** These work as any of a cluster's CAs. */
export const USABLE = {
  'RSA 2048 in PKCS #1': () => rekeyed(['rsa', '-traditional'], newCa({ key: rsaKey() })),
  'RSA 3072 in PKCS #8, signed with PSS': () =>
    newCa({ key: rsaKey(3072), more: ['-sigopt', 'rsa_padding_mode:pss', '-sigopt', 'rsa_pss_saltlen:digest'] }),
  'RSA 4096, signed with SHA-1': () => newCa({ key: rsaKey(4096), more: ['-sha1'] }),
  'P-256 in SEC 1, after EC PARAMETERS': () => newCa({ key: openssl(['ecparam', '-genkey', '-name', 'prime256v1']) }),
  'P-384': () => newCa({ key: ecKey('P-384') }),
  'P-521': () => newCa({ key: ecKey('P-521') }),
  'an intermediate without its root': intermediate,
  'an intermediate with its root': () => intermediate({ withRoot: true }),
  'an intermediate whose root has expired': () =>
    intermediate({ withRoot: true, root: newCa({ subject: '/CN=Root', days: -1 }) }),
  'a path length of 0': () => intermediate({ extensions: ['basicConstraints=critical,CA:TRUE,pathlen:0'] }),
  'a bundle of several CAs': () => edited(({ cert }) => ({ cert: cert + newCa({ subject: '/CN=Other' }).cert })),
  'no key identifier': () => having('subjectKeyIdentifier=none', 'authorityKeyIdentifier=none'),
  'a long subject in old string types': () =>
    newCa({
      subject: '/DC=com/DC=example/C=DE/O=Müller, Söhne & Co/OU=a+OU=b/CN=Łódź CA/emailAddress=ca@example.com',
      mask: 'default',
    }),
  'policies, CRL addresses and both extended usages': () =>
    having(
      'certificatePolicies=1.2.3.4',
      'crlDistributionPoints=URI:http://ca.invalid/crl',
      'extendedKeyUsage=serverAuth,clientAuth',
    ),
  'name constraints that allow the servers': () =>
    having(
      `nameConstraints=critical,${SERVER_NAMES.join()},excluded;DNS:.example.com,excluded;IP:203.0.113.0/255.255.255.0`,
    ),
  'text around the PEM, and CRLF': () =>
    both((pem) => `Bag Attributes\n    localKeyID: 01\n${pem}\n# the end`.replaceAll('\n', '\r\n')),
  'one file for the key and the certificate': () => edited(({ cert, key }) => ({ cert: key + cert, key: cert + key })),
};

/** These work as an EtcdCluster's CA. Where kubeadm would have to read them, they are refused for this reason. */
export const ETCD_ONLY = {
  Ed25519: [() => newCa({ key: newKey('ED25519') }), /type ed25519, and kubeadm takes only RSA and ECDSA/],
  'a byte order mark': [() => both((pem) => `\uFEFF${pem}`), /tls.crt has a byte order mark/],
  indentation: [() => both((pem) => pem.replace(/^/gm, '  ')), /spaces before -----BEGIN/],
};

export const UNUSABLE = {
  'no key': [() => edited(() => ({ key: '' })), /no private key/],
  "another CA's key": [() => edited(() => ({ key: ecKey() })), /tls.key is not the key of its tls.crt/],
  'a bundle in the wrong order': [
    () => edited(({ cert }) => ({ cert: newCa().cert + cert })),
    /certificate 2 .* must come first/,
  ],
  'a key in encrypted PKCS #8': [() => rekeyed(['pkey', '-aes256', '-passout', 'pass:secret']), /encrypted/],
  'a key in encrypted SEC 1': [() => rekeyed(['ec', '-aes256', '-passout', 'pass:secret']), /encrypted/],
  'base64 in place of PEM': [() => both(btoa), /not a certificate in PEM/],
  "a server's certificate": [() => newCa({ extensions: ['basicConstraints=CA:FALSE'] }), /not a CA/],
  'a CA that may not sign': [() => newCa({ extensions: [AS_CA[0], 'keyUsage=digitalSignature'] }), /not a CA/],
  'RSA 1024': [() => newCa({ key: rsaKey(1024) }), /1024 bits/],
  'an RSA-PSS key': [() => newCa({ key: newKey('RSA-PSS') }), /type rsa-pss/],
  Ed448: [() => newCa({ key: newKey('ED448') }), /type ed448/],
  'a Brainpool curve': [() => newCa({ key: ecKey('brainpoolP256r1') }), /brainpoolP256r1/],
  'a curve that is spelled out': [() => newCa({ key: ecKey('P-256', 'ec_param_enc:explicit') }), /named curve/],
  'a negative serial number': [() => newCa({ more: ['-set_serial', '-5'] }), /negative serial/],
  'an unknown critical extension': [() => having('1.2.3.4=critical,ASN1:NULL'), /critical extension 1.2.3.4/],
  'a CA for servers only': [() => having('extendedKeyUsage=serverAuth'), /serverAuth and clientAuth/],
  "a CA for one company's domain": [
    () => having('nameConstraints=critical,permitted;DNS:example.com'),
    /don't allow (localhost|kubernetes)/,
  ],
  "a CA for one company's subjects": [
    () => having('nameConstraints=critical,permitted;dirName:company', '[company]', 'O=Example'),
    /constrains the subjects/,
  ],
};
