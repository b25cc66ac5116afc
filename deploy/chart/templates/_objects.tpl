{{- /* Names are fixed, because a management cluster has one Quorate. `root` is the chart's own context. */ -}}

{{- /* Takes root and component. */ -}}
{{- define "quorate.selector" -}}
app.kubernetes.io/name: quorate
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{- /* Takes root and component, and optionally name, namespace, labels, annotations and clusterWide. */ -}}
{{- define "quorate.metadata" -}}
metadata:
  name: {{ .name | default (printf "quorate-%s" .component) }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "quorate.selector" . | nindent 4 }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end -}}

{{- /* Takes root and component. */ -}}
{{- define "quorate.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "quorate.metadata" . }}
{{- end -}}

{{- /* Binds a component's role of the same name to its ServiceAccount. Takes what quorate.metadata does. */ -}}
{{- define "quorate.binding" -}}
{{- $role := .clusterWide | ternary "ClusterRole" "Role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
{{ include "quorate.metadata" . }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ .name | default (printf "quorate-%s" .component) }} }
subjects:
  - { kind: ServiceAccount, name: quorate-{{ .component }}, namespace: {{ .root.Release.Namespace | quote }} }
{{- end -}}

{{- /*
A service's rights to the clusters. Takes root and component, whose file defines quorate.COMPONENT.namespaced and
quorate.COMPONENT.clusterScoped. With watchNamespace, the first of those lists of rules goes into a Role there.
*/ -}}
{{- define "quorate.roles" -}}
{{- $rules := include (printf "quorate.%s.clusterScoped" .component) .root -}}
{{- $namespaced := include (printf "quorate.%s.namespaced" .component) .root -}}
{{- with .root.Values.watchNamespace }}
{{- $role := dict "root" $.root "component" $.component "name" (printf "quorate-%s-clusters" $.component) "namespace" . "clusterWide" false }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "quorate.metadata" $role }}
rules:{{ $namespaced }}
---
{{ include "quorate.binding" $role }}
{{- else }}
{{- $rules = print $namespaced $rules }}
{{- end }}
{{- if $rules }}
{{- $role := dict "root" .root "component" .component "clusterWide" true }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "quorate.metadata" $role }}
rules:{{ $rules }}
---
{{ include "quorate.binding" $role }}
{{- end }}
{{- end -}}

{{- /* Takes root, component and port. */ -}}
{{- define "quorate.service" -}}
apiVersion: v1
kind: Service
{{ include "quorate.metadata" . }}
spec:
  selector:
    {{- include "quorate.selector" . | nindent 4 }}
  ports:
    - { name: {{ .component }}, port: {{ .port }}, targetPort: {{ .component }} }
{{- end -}}

{{- /* Takes root and component. */ -}}
{{- define "quorate.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "quorate.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "quorate.selector" . | nindent 6 }}
{{- end -}}
