/** A step or a task whose last attempt failed. */
export interface Failure {
  step: string;
  error: string;
  /** For a task: the name of its EtcdBackup, or the ID of the member that it defragmented. */
  subject?: string;
  /** Workers make no further attempt unless a person asks for one. */
  final?: true;
}
