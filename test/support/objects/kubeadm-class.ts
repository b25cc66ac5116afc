import { parseAllDocuments } from 'yaml';

export const SPEC = '/spec/template/spec';
export const CONFIGURATION = `${SPEC}/kubeadmConfigSpec/clusterConfiguration`;

/** A v1beta1 ClusterClass for the sandbox's provider, its templates and a Cluster, by kind. Each call gives new objects. */
export function oldClass() {
  const documents = parseAllDocuments(`
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalClusterTemplate
metadata: { name: shop }
spec: { template: { spec: {} } }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalMachineTemplate
metadata: { name: shop }
spec: { template: { spec: {} } }
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlaneTemplate
metadata: { name: shop }
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          apiServer: { extraArgs: { audit-log-path: '-' } }
        initConfiguration:
          nodeRegistration: { imagePullPolicy: Never }
        joinConfiguration:
          nodeRegistration: { imagePullPolicy: Never }
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: ClusterClass
metadata: { name: shop }
spec:
  infrastructure:
    ref: { apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: LocalClusterTemplate, name: shop }
  controlPlane:
    ref: { apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: KubeadmControlPlaneTemplate, name: shop }
    machineInfrastructure:
      ref: { apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1, kind: LocalMachineTemplate, name: shop }
  variables:
    - name: log-level
      required: true
      schema: { openAPIV3Schema: { type: string, default: '4' } }
    - name: kubelet
      required: true
      schema:
        openAPIV3Schema: { type: object, additionalProperties: { type: string }, default: { v: '2', node-labels: 'a=b,c=d' } }
  patches:
    - name: settings
      definitions:
        - selector:
            apiVersion: controlplane.cluster.x-k8s.io/v1beta1
            kind: KubeadmControlPlaneTemplate
            matchResources: { controlPlane: true }
          jsonPatches:
            - { op: add, path: ${CONFIGURATION}/apiServer/extraArgs/profiling, value: 'false' }
            - op: add
              path: ${CONFIGURATION}/apiServer/extraArgs/service-account-issuer
              valueFrom:
                template: |
                  {{- if .kubelet }}
                  https://{{ .builtin.cluster.name }}.example
                  {{- end }}
            - { op: add, path: ${CONFIGURATION}/apiServer/extraArgs/v, valueFrom: { variable: log-level } }
            - { op: add, path: ${CONFIGURATION}/apiServer/timeoutForControlPlane, value: 5m }
            - op: add
              path: ${CONFIGURATION}/controllerManager
              valueFrom:
                template: |
                  extraArgs:
                    cluster-name: {{ .builtin.cluster.name }}
            - { op: add, path: ${CONFIGURATION}/scheduler/extraArgs, value: { v: '1' } }
            - op: add
              path: ${SPEC}/kubeadmConfigSpec/joinConfiguration/nodeRegistration/kubeletExtraArgs
              valueFrom: { variable: kubelet }
            - { op: add, path: ${SPEC}/rolloutAfter, value: '2030-01-01T00:00:00Z' }
            - { op: add, path: ${SPEC}/remediationStrategy, value: { maxRetry: 2, retryPeriod: 1m } }
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: { name: shop }
spec:
  topology: { class: shop, version: v1.33.4, controlPlane: { replicas: 1 } }
`);
  return Object.fromEntries(documents.map((document) => [document.get('kind'), document.toJS()]));
}
