import semver from 'semver';
import type { FlagType } from './flag-types.ts';

/** The flags of every etcd release up to these, from `etcdmain/config.go` and `embed/config.go` in its source. */
export const NEWEST_KNOWN = ['3.4.45', '3.5.33', '3.6.14', '3.7.1'];

const FLAGS_BY_RELEASE: Record<string, Partial<Record<FlagType, string>>> = {
  '*': {
    boolean: `auto-tls client-cert-auth enable-grpc-gateway enable-pprof force-new-cluster
      initial-election-tick-advance peer-auto-tls peer-client-cert-auth pre-vote strict-reconfig-check
      version`,
    duration: 'backend-batch-interval grpc-keepalive-interval grpc-keepalive-min-time grpc-keepalive-timeout',
    integer: 'backend-batch-limit quota-backend-bytes',
    logLevel: 'log-level',
    retention: 'auto-compaction-retention',
    text: `advertise-client-urls auth-token auto-compaction-mode cert-file cipher-suites
      client-cert-allowed-hostname client-crl-file cluster-active-size cluster-remove-delay
      cluster-sync-interval config config-file cors data-dir discovery-fallback discovery-srv
      discovery-srv-name force host-whitelist initial-advertise-peer-urls initial-cluster
      initial-cluster-state initial-cluster-token key-file listen-client-urls listen-peer-urls log-outputs
      logger max-result-buffer max-retry-attempts metrics name peer-cert-allowed-cn
      peer-cert-allowed-hostname peer-cert-file peer-crl-file peer-election-timeout
      peer-heartbeat-interval peer-key-file peer-trusted-ca-file retry-interval snapshot test.coverprofile
      test.outputdir trusted-ca-file v vv wal-dir`,
    unsigned: `bcrypt-cost election-timeout heartbeat-interval max-request-bytes max-snapshots max-txn-ops max-wals
      snapshot-count`,
    urls: 'listen-metrics-urls',
  },
  '<3.7': {
    boolean: `experimental-enable-lease-checkpoint experimental-initial-corrupt-check
      experimental-peer-skip-client-san-verification`,
    duration: 'experimental-corrupt-check-time',
    integer: 'experimental-compaction-batch-limit',
    text: 'discovery discovery-proxy',
  },
  '<3.6': {
    boolean: 'enable-v2',
    text: 'experimental-enable-v2v3 proxy',
    unsigned: 'proxy-dial-timeout proxy-failure-wait proxy-read-timeout proxy-refresh-interval proxy-write-timeout',
  },
  '<3.5': {
    boolean: 'debug',
    text: 'experimental-backend-bbolt-freelist-type log-output log-package-levels',
  },
  '>=3.4.10': {
    boolean: 'unsafe-no-fsync',
    unsigned: 'auth-token-ttl',
  },
  '>=3.4.11 <3.7': {
    duration: 'experimental-watch-progress-notify-interval',
  },
  '>=3.4.16 <3.7': {
    duration: 'experimental-warning-apply-duration',
  },
  '~3.4.20 || >=3.5.5': {
    unsigned32: 'max-concurrent-streams',
  },
  '~3.4.20 || >=3.5.2 <3.7': {
    boolean: 'experimental-enable-lease-checkpoint-persist',
  },
  '~3.4.25 || >=3.5.8': {
    tlsVersion: 'tls-max-version tls-min-version',
    urls: 'listen-client-http-urls',
  },
  '>=3.4.31 <3.5': {
    boolean: 'next-cluster-version-compatible',
  },
  '>=3.5': {
    boolean: 'enable-log-rotation socket-reuse-address socket-reuse-port',
    duration: 'raft-read-timeout raft-write-timeout',
    text: `backend-bbolt-freelist-type client-cert-file client-key-file log-rotation-config-json
      peer-client-cert-file peer-client-key-file v2-deprecation`,
    unsigned: 'self-signed-cert-validity',
  },
  '>=3.5 <3.7': {
    boolean: `experimental-enable-distributed-tracing experimental-memory-mlock
      experimental-txn-mode-write-with-shared-buffer`,
    duration: 'experimental-downgrade-check-time',
    text: `experimental-distributed-tracing-address experimental-distributed-tracing-instance-id
      experimental-distributed-tracing-service-name`,
    unsigned: 'experimental-bootstrap-defrag-threshold-megabytes',
  },
  '>=3.5.5 <3.7': {
    boolean: 'experimental-compact-hash-check-enabled',
    duration: 'experimental-compact-hash-check-time',
  },
  '>=3.5.11 <3.7': {
    integer: 'experimental-distributed-tracing-sampling-rate',
  },
  '>=3.5.14 <3.7': {
    boolean: 'experimental-stop-grpc-service-on-defrag',
    unsigned: 'experimental-snapshot-catchup-entries',
  },
  '>=3.5.16 <3.7': {
    duration: 'experimental-compaction-sleep-interval',
  },
  '>=3.6': {
    boolean: `discovery-insecure-skip-tls-verify discovery-insecure-transport enable-distributed-tracing
      memory-mlock peer-skip-client-san-verification`,
    duration: `compact-hash-check-time compaction-sleep-interval corrupt-check-time discovery-dial-timeout
      discovery-keepalive-time discovery-keepalive-timeout discovery-request-timeout downgrade-check-time
      warning-apply-duration warning-unary-request-duration watch-progress-notify-interval`,
    gates: 'feature-gates',
    integer: 'compaction-batch-limit distributed-tracing-sampling-rate max-learners',
    text: `discovery-cacert discovery-cert discovery-endpoints discovery-key discovery-password discovery-token
      discovery-user distributed-tracing-address distributed-tracing-instance-id
      distributed-tracing-service-name log-format`,
    unsigned: 'bootstrap-defrag-threshold-megabytes snapshot-catchup-entries',
  },
  '>=3.6 <3.7': {
    duration: 'experimental-warning-unary-request-duration',
  },
};

interface Flag {
  type: FlagType;
  /** The releases that have it, as a semver range. */
  releases: string;
}

export const ETCD_FLAGS: ReadonlyMap<string, Flag> = new Map(
  Object.entries(FLAGS_BY_RELEASE).flatMap(([releases, byType]) =>
    Object.entries(byType).flatMap(([type, names]) =>
      names.split(/\s+/).map((name) => [name, { type: type as FlagType, releases }] as const),
    ),
  ),
);

export function hasFlag(release: string, name: string): boolean {
  const flag = ETCD_FLAGS.get(name);
  return flag !== undefined && semver.satisfies(release, flag.releases);
}
