{{- define "quorate.watcher.namespaced" }}
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes, etcdclusters, etcdmaintenances, etcdbackups, etcdrestores]
    verbs: [list, watch]
  # To add the condition Stale.
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes, etcdclusters, etcdmaintenances]
    verbs: [get]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes/status, etcdclusters/status, etcdmaintenances/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [list, watch]
{{- end -}}

{{- define "quorate.watcher.clusterScoped" }}
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [rolloutpolicies]
    verbs: [list, watch]
  {{- if eq .Values.webhook.certificate.source "self-managed" }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [quorate]
    verbs: [get, update]
  {{- end }}
{{- end -}}

{{- $own := dict "root" . "component" "watcher" "replicas" .Values.watcher.replicas "usesApi" true "clusterWide" false -}}
{{- $keepsCertificate := eq .Values.webhook.certificate.source "self-managed" -}}
{{ include "quorate.serviceAccount" $own }}
{{- include "quorate.roles" $own }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "quorate.metadata" $own }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [quorate-watcher]
    verbs: [get, update]
  {{- if $keepsCertificate }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [quorate-webhook-tls]
    verbs: [get, update]
  {{- end }}
---
{{ include "quorate.binding" $own }}
---
{{ include "quorate.disruptionBudget" $own }}
---
{{ include "quorate.deployment" $own }}
      containers:
        {{- include "quorate.container" $own | nindent 8 }}
            # Not the release's namespace, because clusterctl may install these objects in another.
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - { name: QUORATE_LEASE, value: $(POD_NAMESPACE)/quorate-watcher }
            - name: QUORATE_LEASE_IDENTITY
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - { name: QUORATE_LEASE_SECONDS, value: {{ .Values.watcher.leaseSeconds | quote }} }
            - { name: QUORATE_RESYNC_SECONDS, value: {{ .Values.watcher.resyncSeconds | quote }} }
            {{- with .Values.watchFilter }}
            - { name: QUORATE_WATCH_FILTER, value: {{ quote . }} }
            {{- end }}
            {{- with .Values.watchNamespace }}
            - { name: QUORATE_NAMESPACE, value: {{ quote . }} }
            {{- end }}
            {{- if $keepsCertificate }}
            - { name: QUORATE_WEBHOOK_SECRET, value: $(POD_NAMESPACE)/quorate-webhook-tls }
            {{- end }}
            {{- include "quorate.redisEnv" . | nindent 12 }}
          {{- include "quorate.redisFiles" . }}
