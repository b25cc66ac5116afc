{{- $own := dict "root" . "component" "webhook" -}}
{{- $certificate := .Values.webhook.certificate -}}
{{- if eq $certificate.source "self-managed" -}}
# The watcher fills it in. It is made here, because the right to create Secrets can't be limited to one name.
apiVersion: v1
kind: Secret
{{ include "quorate.metadata" (merge (dict "name" "quorate-webhook-tls") $own) }}
type: Opaque
{{- else -}}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "quorate.metadata" $own }}
spec:
  secretName: quorate-webhook-tls
  dnsNames: [{{ printf "quorate-webhook.%s.svc" .Release.Namespace | quote }}]
  usages: [digital signature, server auth]
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: {{ $certificate.issuerRef | default (dict "name" "quorate-webhook") | toJson }}
{{- if not $certificate.issuerRef }}
---
# A self-signed serving certificate would change the caBundle at each renewal, before the webhook has the new files.
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "quorate.metadata" $own }}
spec:
  ca: { secretName: quorate-webhook-ca }
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "quorate.metadata" (merge (dict "name" "quorate-webhook-ca") $own) }}
spec:
  secretName: quorate-webhook-ca
  isCA: true
  commonName: quorate-webhook-ca
  duration: 87600h
  # With the same key, a renewed CA still vouches for the certificate that is being served.
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef: { name: quorate-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "quorate.metadata" (merge (dict "name" "quorate-self-signed") $own) }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
