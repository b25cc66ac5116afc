import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { S3Client } from '@aws-sdk/client-s3';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { tlsTrustOptions } from '../pki/pem.ts';
import type { StorageAccess } from './access.ts';

const CONNECT_TIMEOUT_MS = 10_000;
// Counts until the response's headers arrive. It is enough to upload one part at 50 kB/s.
const REQUEST_TIMEOUT_MS = 120_000;

/** Every setting is explicit, because the SDK looks up missing ones in `AWS_*`, `~/.aws` or instance metadata. */
export function s3Client({ s3, accessKeyId, secretAccessKey, sessionToken, caCert }: StorageAccess): S3Client {
  const region = s3.region ?? 'us-east-1';
  return new S3Client({
    region,
    endpoint: s3.endpoint,
    forcePathStyle: s3.endpoint !== undefined,
    credentials: { accessKeyId, secretAccessKey, sessionToken },
    // Many S3-compatible servers refuse the newer checksums, and a backup has a checksum of its own.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: new NodeHttpHandler({
      connectionTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      throwOnRequestTimeout: true,
      // Without keep-alive no socket stays open, so a store never has to be closed.
      httpAgent: new HttpAgent({ keepAlive: false }),
      httpsAgent: new HttpsAgent({ keepAlive: false, ...tlsTrustOptions(caCert) }),
    }),
    defaultsMode: 'standard',
    retryMode: 'standard',
    maxAttempts: 3,
    ignoreConfiguredEndpointUrls: true,
    useDualstackEndpoint: false,
    useFipsEndpoint: false,
    useArnRegion: false,
    disableS3ExpressSessionAuth: false,
    authSchemePreference: [],
    sigv4aSigningRegionSet: [region],
    userAgentAppId: 'quorate',
  });
}
