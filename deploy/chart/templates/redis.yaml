{{- if not .Values.redis.external.url -}}
{{- $own := dict "root" . "component" "redis" "replicas" 1 "usesApi" false "port" 6379 -}}
{{ include "quorate.serviceAccount" $own }}
{{- if not .Values.redis.passwordSecret }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace "quorate-redis" | dig "data" "password" "" }}
---
apiVersion: v1
kind: Secret
{{ include "quorate.metadata" $own }}
type: Opaque
data:
  password: {{ $stored | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
---
{{ include "quorate.service" $own }}
---
{{ include "quorate.deployment" $own }}
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          # As a hash, the password needs no quoting, and on standard input it is in no process list.
          command:
            - sh
            - -ec
            - |
              hash=`printf %s "$REDIS_PASSWORD" | sha256sum | cut -c1-64`
              exec redis-server - <<END
              bind $REDIS_BIND
              port $REDIS_PORT
              save ""
              appendonly no
              maxmemory-policy noeviction
              user default on #$hash ~* &* +@all
              END
          env:
            - { name: REDIS_BIND, value: {{ eq .Values.listenAddress "::" | ternary "* -::*" "0.0.0.0" | quote }} }
            - { name: REDIS_PORT, value: "6379" }
            - name: REDIS_PASSWORD
              valueFrom: { secretKeyRef: { name: {{ include "quorate.redisPasswordSecret" . | quote }}, key: password } }
          {{- include "quorate.confinement" . | nindent 10 }}
          resources: {{ toJson .Values.redis.resources }}
          ports:
            - { name: redis, containerPort: 6379 }
          livenessProbe:
            tcpSocket: { port: redis }
          readinessProbe:
            tcpSocket: { port: redis }
            periodSeconds: 2
{{- end }}
