/**
 * Drops the part of each machine's name that is unique to its cluster: `demo-3fa9c1d2-etcd-1` becomes `demo-etcd-1`.
 */
export const plainNames = (text: string): string => text.replace(/-[0-9a-f]{8}(?=-(?:etcd|cp)-\d)/g, '');
