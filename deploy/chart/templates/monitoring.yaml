{{- $monitoring := .Values.monitoring -}}
{{- $own := dict "root" . "component" "monitoring" "name" "quorate" "labels" $monitoring.labels -}}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "quorate.metadata" $own }}
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: quorate }
  podMetricsEndpoints:
    - port: metrics
      # Otherwise Quorate's namespace would take the place of each cluster's.
      honorLabels: true
{{- end }}
{{- if $monitoring.prometheusRule }}
{{- $rules := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (replace "docs/reference/monitoring.md" $monitoring.runbookUrl .annotations.runbook_url) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "quorate.metadata" $own }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if $monitoring.grafanaDashboard }}
{{- $labels := merge (dict) $monitoring.labels (dict "grafana_dashboard" "1") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "quorate.metadata" (dict "root" . "component" "monitoring" "name" "quorate-grafana" "labels" $labels) }}
data:
  quorate.json: {{ .Files.Get "monitoring/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
