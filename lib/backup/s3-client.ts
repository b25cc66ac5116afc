import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { S3Client } from '@aws-sdk/client-s3';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { trusting } from '../pki/pem.ts';
import type { StorageAccess } from './api.ts';

const CONNECT_TIMEOUT_MS = 10_000;
// Until the answer's headers: enough to send one part at 50 kB/s.
const REQUEST_TIMEOUT_MS = 120_000;

/** The SDK looks for each setting that it isn't given in `AWS_*`, `~/.aws` or instance metadata, so it is given all. */
export function s3Client({ s3, accessKeyId, secretAccessKey, sessionToken, caCert }: StorageAccess): S3Client {
  const region = s3.region ?? 'us-east-1';
  return new S3Client({
    region,
    endpoint: s3.endpoint,
    forcePathStyle: s3.endpoint !== undefined,
    credentials: { accessKeyId, secretAccessKey, sessionToken },
    // Many S3-compatible servers refuse the newer checksums. A backup has its own.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: new NodeHttpHandler({
      connectionTimeout: CONNECT_TIMEOUT_MS,
      requestTimeout: REQUEST_TIMEOUT_MS,
      throwOnRequestTimeout: true,
      // Without keep-alive, a store that is dropped holds no socket.
      httpAgent: new HttpAgent({ keepAlive: false }),
      httpsAgent: new HttpsAgent({ keepAlive: false, ...trusting(caCert) }),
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
