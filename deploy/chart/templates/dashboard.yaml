{{- define "quorate.dashboard.namespaced" }}
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes, etcdclusters, etcdmaintenances, etcdbackups]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
{{- end -}}

{{- define "quorate.dashboard.clusterScoped" }}
{{- end -}}

{{- if .Values.dashboard.enabled -}}
{{- $secret := .Values.dashboard.passwordSecret -}}
{{- $own := dict "root" . "component" "dashboard" "replicas" 1 "usesApi" true -}}
{{- if $secret }}{{ $_ := set $own "port" 3000 }}{{ end -}}
{{ include "quorate.serviceAccount" $own }}
{{- include "quorate.roles" $own }}
---
{{ include "quorate.deployment" $own }}
      containers:
        {{- include "quorate.container" $own | nindent 8 }}
            - { name: QUORATE_PORT, value: "3000" }
            {{- if $secret }}
            - { name: QUORATE_HOST, value: {{ .Values.listenAddress | quote }} }
            - name: QUORATE_DASHBOARD_PASSWORD
              valueFrom: { secretKeyRef: { name: {{ quote $secret }}, key: password } }
            {{- end }}
            {{- with .Values.dashboard.adminPasswordSecret }}
            - name: QUORATE_DASHBOARD_ADMIN_PASSWORD
              valueFrom: { secretKeyRef: { name: {{ quote . }}, key: password } }
            {{- end }}
            {{- with .Values.dashboard.anonymousRole }}
            - { name: QUORATE_ANONYMOUS_ROLE, value: {{ quote . }} }
            {{- end }}
            {{- with .Values.watchFilter }}
            - { name: QUORATE_WATCH_FILTER, value: {{ quote . }} }
            {{- end }}
            {{- with .Values.watchNamespace }}
            - { name: QUORATE_NAMESPACE, value: {{ quote . }} }
            {{- end }}
            {{- include "quorate.redisEnv" . | nindent 12 }}
          {{- include "quorate.redisFiles" . }}
{{- if $secret }}
---
{{ include "quorate.service" $own }}
{{- end }}
{{- end }}
