/** `docs/reference/cli.md` lists these, and a test checks that it agrees. */
export const EXIT = { ok: 0, error: 1, unsuccessful: 2, timedOut: 3, declined: 4 } as const;

/** The exit codes that each command can give, besides `ok` and `error`. */
export const COMMAND_EXITS = {
  status: { [EXIT.unsuccessful]: 'With `--check`: a cluster is not settled' },
  plan: { [EXIT.unsuccessful]: "The change would fail, would end in a wait, or can't be predicted" },
  doctor: { [EXIT.unsuccessful]: 'A check failed' },
  'rollout status': { [EXIT.unsuccessful]: 'With `--no-wait`: it is not settled', [EXIT.timedOut]: 'The time ran out' },
  'rollout pause': {},
  'rollout resume': {},
  'rollout restart': {},
  'rollout now': {},
  rotate: {
    [EXIT.unsuccessful]: 'The rotation is blocked, or ended otherwise than you asked',
    [EXIT.timedOut]: 'The time ran out, and the rotation goes on',
    [EXIT.declined]: 'It was not confirmed, so nothing was changed',
  },
  backup: { [EXIT.unsuccessful]: 'The backup failed', [EXIT.timedOut]: 'The time ran out, and the backup goes on' },
  'backup list': {},
  'backup verify': { [EXIT.unsuccessful]: 'The backup is damaged' },
  restore: {
    [EXIT.unsuccessful]: 'The restore was refused or cancelled',
    [EXIT.timedOut]: 'The time ran out, and the restore goes on',
    [EXIT.declined]: 'It was not confirmed, so nothing was changed',
  },
  recover: {
    [EXIT.unsuccessful]: 'The backup could not be verified, so the cluster was not created',
    [EXIT.timedOut]: 'The time ran out. Run the command again to go on',
    [EXIT.declined]: 'It was not confirmed, so nothing was changed',
  },
  kubeconfig: {},
  report: {},
} as const;

export type CommandName = keyof typeof COMMAND_EXITS;
export type ExitOf<Name extends CommandName> = typeof EXIT.ok | keyof (typeof COMMAND_EXITS)[Name];
