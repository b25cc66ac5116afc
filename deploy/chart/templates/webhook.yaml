{{- define "quorate.webhook.namespaced" }}
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes, etcdclusters, etcdmaintenances]
    verbs: [get, list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines]
    verbs: [get, list]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanetemplates]
    verbs: [get]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusterclasses]
    verbs: [get]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [get, list]
  # To warn of a machine template that doesn't exist. Each provider names its own kinds.
  - apiGroups: {{ toJson .Values.rbac.infrastructureGroups }}
    resources: ["*"]
    verbs: [get]
{{- end -}}

{{- define "quorate.webhook.clusterScoped" }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
    {{- with .Values.watchNamespace }}
    resourceNames: [{{ quote . }}]
    {{- end }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
{{- end -}}

{{- $own := dict "root" . "component" "webhook" "replicas" .Values.webhook.replicas "usesApi" true "port" 9443 -}}
{{ include "quorate.serviceAccount" $own }}
{{- include "quorate.roles" $own }}
---
{{ include "quorate.service" $own }}
---
{{ include "quorate.disruptionBudget" $own }}
---
{{ include "quorate.deployment" $own }}
      containers:
        {{- include "quorate.container" $own | nindent 8 }}
            - { name: QUORATE_HOST, value: {{ .Values.listenAddress | quote }} }
            - { name: QUORATE_PORT, value: "9443" }
            - { name: QUORATE_TLS_CERT, value: /etc/quorate/tls/tls.crt }
            - { name: QUORATE_TLS_KEY, value: /etc/quorate/tls/tls.key }
          lifecycle:
            # Requests keep coming until every node has dropped this Pod from the Service.
            preStop: { sleep: { seconds: 5 } }
          volumeMounts:
            - { name: tls, mountPath: /etc/quorate/tls, readOnly: true }
      volumes:
        - name: tls
          secret:
            secretName: quorate-webhook-tls
            # With the keys named, the Pod waits for the first certificate.
            items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }]
