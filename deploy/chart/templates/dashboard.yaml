{{- if .Values.dashboard.enabled -}}
{{- $secret := .Values.dashboard.passwordSecret -}}
{{- $own := dict "root" . "component" "dashboard" "replicas" 1 "usesApi" false -}}
{{- if $secret }}{{ $_ := set $own "port" 3000 }}{{ end -}}
{{ include "quorate.serviceAccount" $own }}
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
            {{- include "quorate.redisEnv" . | nindent 12 }}
          {{- include "quorate.redisFiles" . }}
{{- if $secret }}
---
{{ include "quorate.service" $own }}
{{- end }}
{{- end }}
