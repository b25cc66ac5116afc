{{- /* What values.schema.json can't say, or could say only by quoting a password. */ -}}
{{- $external := .Values.redis.external -}}
{{- if regexMatch "://[^@]*:[^@]*@" $external.url -}}
{{- fail "redis.external.url holds a password, which anyone who can read a Pod would see. Put it in the Secret that redis.passwordSecret names." -}}
{{- end -}}
{{- if not (regexMatch "^(rediss?://\\S+)?$" $external.url) -}}
{{- fail "redis.external.url must start with redis:// or rediss://." -}}
{{- end -}}
{{- range $key, $value := $external -}}
{{- if and $value (not $external.url) -}}
{{- fail (printf "redis.external.%s needs redis.external.url." $key) -}}
{{- end -}}
{{- end -}}
{{- if and (or $external.caSecret $external.clientCertificateSecret) (not (hasPrefix "rediss:" $external.url)) -}}
{{- fail "redis.external.caSecret and clientCertificateSecret need a rediss:// URL." -}}
{{- end -}}
{{- with .Values.worker.autoscaling -}}
{{- if gt (int .minReplicas) (int .maxReplicas) -}}
{{- fail "worker.autoscaling.minReplicas is above maxReplicas." -}}
{{- end -}}
{{- end -}}
{{- with .Values.webhook.certificate -}}
{{- if and .issuerRef (ne .source "cert-manager") -}}
{{- fail "webhook.certificate.issuerRef needs webhook.certificate.source: cert-manager." -}}
{{- end -}}
{{- end -}}
