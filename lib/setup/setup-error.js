/** A set-up failure that a person can act on. It stands in for UserError, which Node 20 can't import. */
export class SetupError extends Error {
  /** @override */
  name = 'SetupError';
}
