import { S3Client, type S3ClientConfig } from '@aws-sdk/client-s3';
import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import type { S3Access } from '../access.ts';
import { agentFor, ATTEMPTS, REQUEST_TIMEOUT_MS } from './requests.ts';
import { sharedCredentials } from './shared-credentials.ts';

const CONNECT_TIMEOUT_MS = 10_000;

const identities = sharedCredentials<ReturnType<typeof defaultProvider>>();

/** Every setting is explicit, because the SDK looks up missing ones in `AWS_*`, `~/.aws` or instance metadata. */
export function s3Client(access: S3Access): S3Client {
  const { s3, caCert } = access;
  const region = s3.region ?? 'us-east-1';
  return new S3Client({
    region,
    endpoint: s3.endpoint,
    forcePathStyle: s3.endpoint !== undefined,
    credentials: credentialsOf(access, region),
    // Many S3-compatible servers refuse the newer checksums, and a backup has a checksum of its own.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: requestHandler(caCert),
    defaultsMode: 'standard',
    retryMode: 'standard',
    maxAttempts: ATTEMPTS,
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

function credentialsOf(access: S3Access, region: string): S3ClientConfig['credentials'] {
  if ('cloudIdentity' in access)
    return identities(region, () => defaultProvider({ clientConfig: { requestHandler: requestHandler() } }));
  const { accessKeyId, secretAccessKey, sessionToken } = access;
  return { accessKeyId, secretAccessKey, sessionToken };
}

function requestHandler(caCert?: string): NodeHttpHandler {
  return new NodeHttpHandler({
    connectionTimeout: CONNECT_TIMEOUT_MS,
    // This counts until the response's headers arrive.
    requestTimeout: REQUEST_TIMEOUT_MS,
    throwOnRequestTimeout: true,
    httpAgent: agentFor('http:', caCert),
    httpsAgent: agentFor('https:', caCert),
  });
}
