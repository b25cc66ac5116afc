/** `docs/reference/cli.md` lists these, and a test holds the two together. */
export const EXIT = { ok: 0, error: 1, unwell: 2, timedOut: 3, declined: 4 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** What each command may end with, besides `ok` and `error`. */
export const FURTHER_EXITS = {
  status: { [EXIT.unwell]: 'With `--check`: a cluster is not settled' },
  plan: { [EXIT.unwell]: "The change would end in a wait, or can't be predicted" },
  'rollout status': { [EXIT.unwell]: 'With `--no-wait`: it is not settled', [EXIT.timedOut]: 'The time ran out' },
  'rollout pause': {},
  'rollout resume': {},
  'rollout restart': {},
  backup: { [EXIT.unwell]: 'The backup failed', [EXIT.timedOut]: 'The time ran out, and the backup goes on' },
  restore: {
    [EXIT.unwell]: 'The restore was refused or called off',
    [EXIT.timedOut]: 'The time ran out, and the restore goes on',
    [EXIT.declined]: 'It was not confirmed, so nothing was changed',
  },
  kubeconfig: {},
  report: {},
} as const;

export type CommandName = keyof typeof FURTHER_EXITS;
export type ExitOf<Name extends CommandName> = typeof EXIT.ok | keyof (typeof FURTHER_EXITS)[Name];
