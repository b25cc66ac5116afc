{{- /* How a container reaches Redis. Each takes the chart's context. */ -}}

{{- define "quorate.redisPasswordSecret" -}}
{{- .Values.redis.passwordSecret | default (empty .Values.redis.external.url | ternary "quorate-redis" "") -}}
{{- end -}}

{{- define "quorate.redisEnv" -}}
{{- $external := .Values.redis.external -}}
- { name: QUORATE_REDIS_URL, value: {{ $external.url | default "redis://quorate-redis:6379" | quote }} }
{{- with include "quorate.redisPasswordSecret" . }}
- name: QUORATE_REDIS_PASSWORD
  valueFrom: { secretKeyRef: { name: {{ quote . }}, key: password } }
{{- end }}
{{- with $external.sentinels }}
- { name: QUORATE_REDIS_SENTINELS, value: {{ join "," . | quote }} }
{{- end }}
{{- with $external.sentinelPasswordSecret }}
- name: QUORATE_REDIS_SENTINEL_PASSWORD
  valueFrom: { secretKeyRef: { name: {{ quote . }}, key: password } }
{{- end }}
{{- if $external.caSecret }}
- { name: QUORATE_REDIS_CA, value: /etc/quorate/redis/ca.crt }
{{- end }}
{{- if $external.clientCertificateSecret }}
- { name: QUORATE_REDIS_CERT, value: /etc/quorate/redis/tls.crt }
- { name: QUORATE_REDIS_KEY, value: /etc/quorate/redis/tls.key }
{{- end }}
{{- end -}}

{{- /* Ends a Pod's only container with its mount, and adds the volume. It is indented as a field of the Pod. */ -}}
{{- define "quorate.redisFiles" -}}
{{- $external := .Values.redis.external -}}
{{- if or $external.caSecret $external.clientCertificateSecret }}
          volumeMounts:
            - { name: redis, mountPath: /etc/quorate/redis, readOnly: true }
      volumes:
        - name: redis
          projected:
            sources:
              {{- with $external.caSecret }}
              - secret: { name: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] }
              {{- end }}
              {{- with $external.clientCertificateSecret }}
              - secret: { name: {{ quote . }}, items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }] }
              {{- end }}
{{- end }}
{{- end -}}
