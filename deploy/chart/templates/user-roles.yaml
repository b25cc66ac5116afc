{{- /*
For people and the command line, and bound to nobody. They are not aggregated into `view` and `edit`: a spec may hold
files and passwords, and whoever writes one runs commands as root on machines that the provider pays for.
*/ -}}
{{- define "quorate.viewer.rules" }}
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes, controlplanetemplates, etcdclusters, etcdmaintenances, etcdbackups, etcdrestores]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [get, list, watch]
  # For a cluster's record.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  # To tell that no watcher runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [quorate-watcher]
    verbs: [list]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [rolloutpolicies]
    verbs: [get, list, watch]
{{- end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "quorate.metadata" (dict "root" . "component" "viewer" "clusterWide" true) }}
rules:
{{- include "quorate.viewer.rules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "quorate.metadata" (dict "root" . "component" "editor" "clusterWide" true) }}
rules:
{{- include "quorate.viewer.rules" . }}
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes, controlplanetemplates, etcdclusters, etcdmaintenances, etcdbackups, etcdrestores]
    verbs: [create, update, patch, delete]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes/scale, etcdclusters/scale]
    verbs: [get, update, patch]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [rolloutpolicies]
    verbs: [create, update, patch, delete]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [patch]
  # `plan` reads the endpoints of a KubeadmControlPlane's machines. A viewer may not, because these hold join tokens.
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigs]
    verbs: [get]
  # `plan` looks for the machine templates. Each provider names its own kinds.
  - apiGroups: {{ toJson .Values.rbac.infrastructureGroups }}
    resources: ["*"]
    verbs: [get]
