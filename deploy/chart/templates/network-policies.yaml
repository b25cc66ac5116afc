{{- /* The services may dial out freely: only you know where API servers and etcd members are. */ -}}
{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $bundled := not .Values.redis.external.url }}
{{- $components := list "webhook" "watcher" "worker" }}
{{- if .Values.dashboard.enabled }}{{ $components = append $components "dashboard" }}{{ end }}
{{- range $components }}
{{- $own := dict "root" $ "component" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "quorate.metadata" $own }}
spec:
  podSelector:
    matchLabels:
      {{- include "quorate.selector" $own | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 9090, protocol: TCP }]
      from: {{ toJson $policy.metricsFrom }}
    {{- if eq . "webhook" }}
    - ports: [{ port: 9443, protocol: TCP }]
      {{- with $policy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- else if and (eq . "dashboard") $.Values.dashboard.passwordSecret }}
    - ports: [{ port: 3000, protocol: TCP }]
      from: {{ toJson $policy.dashboardFrom }}
    {{- end }}
{{- end }}
{{- if $bundled }}
{{- $own := dict "root" . "component" "redis" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "quorate.metadata" $own }}
spec:
  podSelector:
    matchLabels:
      {{- include "quorate.selector" $own | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 6379, protocol: TCP }]
      from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: quorate }
            matchExpressions:
              - { key: app.kubernetes.io/component, operator: In, values: [watcher, worker, dashboard] }
{{- end }}
{{- end }}
