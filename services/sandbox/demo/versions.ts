export interface Versions {
  etcd: string;
  kubernetes: string;
}

export const FROM: Versions = { etcd: '3.4.15', kubernetes: 'v1.33.4' };
export const TO: Versions = { etcd: '3.4.16', kubernetes: 'v1.34.3' };
