{{- /*
A Deployment up to its containers, which the caller adds. Takes root, component, replicas (nil leaves them to an
autoscaler) and usesApi, and optionally podLabels.
*/ -}}
{{- define "quorate.deployment" -}}
{{- $values := .root.Values -}}
apiVersion: apps/v1
kind: Deployment
{{ include "quorate.metadata" . }}
spec:
  {{- if not (kindIs "invalid" .replicas) }}
  replicas: {{ .replicas | int }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "quorate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "quorate.selector" . | nindent 8 }}
        {{- with .podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: quorate-{{ .component }}
      automountServiceAccountToken: {{ .usesApi }}
      {{- /* Service links would set QUORATE_* variables of their own. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        {{- with $values.runAsUser }}
        runAsUser: {{ int64 . }}
        runAsGroup: {{ int64 . }}
        {{- end }}
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "quorate.selector" . | nindent 14 }}
      {{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with $values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
{{- end -}}

{{- define "quorate.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end -}}

{{- /* One of Quorate's services. It ends in `env`, for the caller to go on with. Takes root, component and maybe port. */ -}}
{{- define "quorate.container" -}}
{{- $values := .root.Values -}}
{{- /* clusterctl waits for containers of this name. */ -}}
- name: manager
  image: {{ $values.image | quote }}
  imagePullPolicy: {{ $values.imagePullPolicy }}
  args: [{{ .component }}]
  {{- include "quorate.confinement" . | nindent 2 }}
  resources: {{ toJson (get $values .component).resources }}
  terminationMessagePolicy: FallbackToLogsOnError
  ports:
    - { name: metrics, containerPort: 9090 }
    {{- if .port }}
    - { name: {{ .component }}, containerPort: {{ .port }} }
    {{- end }}
  startupProbe:
    httpGet: { path: /healthz, port: metrics }
    periodSeconds: 2
    timeoutSeconds: 2
    failureThreshold: 60
  livenessProbe:
    httpGet: { path: /healthz, port: metrics }
    timeoutSeconds: 5
  readinessProbe:
    httpGet: { path: /readyz, port: metrics }
    periodSeconds: 5
    timeoutSeconds: 5
  env:
    - { name: QUORATE_LOG_LEVEL, value: {{ $values.logLevel }} }
    - { name: QUORATE_METRICS_HOST, value: {{ $values.listenAddress | quote }} }
    - { name: QUORATE_METRICS_PORT, value: "9090" }
{{- end -}}
