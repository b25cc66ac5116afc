/** Every check, with the number of the invariant in `docs/how-it-works/safety.md` that it belongs to. */
export const CHECKS = {
  'keeps-quorum': 1,
  'promotes-living': 1,
  'one-change': 2,
  'caught-up': 2,
  'defragments-alone': 2,
  'defragments-between-rollouts': 2,
  'forgotten-defragmentation': 2,
  'leader-first': 3,
  'new-leader-stays': 3,
  'temporary-leader': 3,
  'drained-first': 3,
  'member-first': 3,
  'joined-after-release': 3,
  'last-member': 3,
  'teardown-order': 3,
  unpublished: 4,
  unused: 4,
  'boots-as-recorded': 4,
  'kubeadm-changed-version': 4,
  'published-voters': 5,
  'never-empty': 5,
  'in-contact': 5,
  'one-etcd-serves': 5,
  bounded: 6,
  'pause-kept': 7,
  'pause-obeyed': 7,
  'needs-cluster': 7,
  'one-bootstrap': 8,
  'one-ca': 8,
  'keys-of-backup': 8,
  'unseen-first-machine': 8,
  'restores-on-request': 8,
  'keeps-writes': 8,
  'restores-to-time': 8,
  'corrupt-stays': 8,
  'keeps-last-backup': 8,
  'keeps-api': 9,
  converges: 9,
  'stops-writing': 9,
  'own-backups': 10,
  'own-objects': 10,
  'own-machines': 10,
  'can-finish': 11,
  'no-false-outage': 12,
  'no-false-death': 12,
};

export type Check = keyof typeof CHECKS;
export type Finding = [check: Check, message: string];
export type Findings = Generator<Finding, void>;

/** Known limits, which `docs/how-it-works/safety.md` explains. A run counts them and does not fail. */
export const LIMITS: Check[] = [
  'temporary-leader',
  'joined-after-release',
  'unseen-first-machine',
  'forgotten-defragmentation',
  'kubeadm-changed-version',
];

/** These are known limits only for the late request of a worker that stalled after it had decided. */
export const LATE_LIMITS: Check[] = [
  'promotes-living',
  'leader-first',
  'new-leader-stays',
  'keeps-api',
  'in-contact',
  'bounded',
  'needs-cluster',
  'defragments-alone',
  'can-finish',
  'no-false-outage',
  'no-false-death',
];
