{{- $core := dict "root" . "component" "cluster-api" "clusterWide" true "labels" (dict "cluster.x-k8s.io/aggregate-to-manager" "true") -}}
{{- $bootstrap := dict "root" . "component" "kubeadm-bootstrap" "clusterWide" true -}}
# Cluster API's own role covers only its usual API groups. It takes in this one by the label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "quorate.metadata" $core }}
rules:
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes, controlplanetemplates]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [etcdclusters]
    verbs: [get, list, watch]
---
# The kubeadm bootstrap provider reads a Cluster's control plane, and its role takes in no others.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "quorate.metadata" $bootstrap }}
rules:
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "quorate.metadata" $bootstrap }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-kubeadm-bootstrap }
subjects:
  # By its user name, because clusterctl moves every subject that has a namespace into Quorate's.
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    {{- with .Values.rbac.kubeadmBootstrap }}
    name: {{ printf "system:serviceaccount:%s:%s" .namespace .name | quote }}
    {{- end }}
