{{- /* Not in crds/, which Helm never upgrades. definitions/ is a link to deploy/crds. */ -}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- /* Deleting a CRD would delete every cluster's objects. */}}
{{- $kept := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ merge ($.Files.Get $path | fromYaml) $kept | toYaml }}
{{- else }}
{{- fail "This copy of the chart has lost definitions/, its link to deploy/crds. Restore it, or apply deploy/crds yourself and set crds.install=false." }}
{{- end }}
{{- end }}
