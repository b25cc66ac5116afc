{{- /* With watchNamespace, the webhook could read nothing about an object elsewhere, and must not block it. */ -}}
{{- define "quorate.namespaceSelector" }}
{{- with .Values.watchNamespace }}
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: {{ quote . }} }
{{- end }}
{{- end -}}

{{- /* The same as lib/api/webhook-registration.ts, which a test holds it to. */ -}}
{{- range $role, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
{{ include "quorate.metadata" (dict "root" $ "component" "webhook" "name" "quorate" "clusterWide" true) }}
  {{- if eq $.Values.webhook.certificate.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ printf "%s/quorate-webhook" $.Release.Namespace | quote }}
  {{- end }}
webhooks:
  - name: {{ $role }}.quorate.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    {{- include "quorate.namespaceSelector" $ }}
    {{- if eq $role "mutate" }}
    reinvocationPolicy: IfNeeded
    {{- end }}
    clientConfig:
      service: { namespace: {{ $.Release.Namespace | quote }}, name: quorate-webhook, port: 9443, path: /{{ $role }} }
    rules:
      - apiGroups: [quorate.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [controlplanes, etcdclusters]
      {{- if eq $role "validate" }}
      - apiGroups: [quorate.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [UPDATE]
        resources: [controlplanes/scale, etcdclusters/scale]
      - apiGroups: [quorate.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [DELETE]
        resources: [controlplanes, etcdclusters]
      - apiGroups: [quorate.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [etcdmaintenances]
      {{- end }}
  {{- if eq $role "mutate" }}
  - name: kubeadm.quorate.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    {{- include "quorate.namespaceSelector" $ }}
    reinvocationPolicy: IfNeeded
    clientConfig:
      service: { namespace: {{ $.Release.Namespace | quote }}, name: quorate-webhook, port: 9443, path: /mutate }
    objectSelector:
      matchExpressions: [{ key: quorate.cluster.x-k8s.io/uses-etcd, operator: Exists }]
    rules:
      - apiGroups: [controlplane.cluster.x-k8s.io]
        apiVersions: [v1beta2]
        operations: [CREATE, UPDATE]
        resources: [kubeadmcontrolplanes]
  {{- else }}
  - name: cluster-class.quorate.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    {{- include "quorate.namespaceSelector" $ }}
    clientConfig:
      service: { namespace: {{ $.Release.Namespace | quote }}, name: quorate-webhook, port: 9443, path: /validate }
    matchConditions:
      - name: has-a-class
        expression: request.kind.kind != 'Cluster' || object.?spec.?topology.hasValue()
    rules:
      - apiGroups: [quorate.cluster.x-k8s.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [controlplanetemplates]
      - apiGroups: [cluster.x-k8s.io]
        apiVersions: [v1beta2]
        operations: [CREATE, UPDATE]
        resources: [clusters]
  - name: teardown.quorate.cluster.x-k8s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    {{- include "quorate.namespaceSelector" $ }}
    clientConfig:
      service: { namespace: {{ $.Release.Namespace | quote }}, name: quorate-webhook, port: 9443, path: /teardown }
    objectSelector:
      matchExpressions: [{ key: cluster.x-k8s.io/cluster-name, operator: Exists }]
    matchConditions:
      - name: cascades
        expression: 'request.userInfo.username in ["system:kube-controller-manager","system:serviceaccount:kube-system:generic-garbage-collector","system:serviceaccount:kube-system:namespace-controller"]'
      - name: may-be-ours
        expression: 'oldObject.metadata.labels.exists(key, key in ["quorate.cluster.x-k8s.io/etcd-cluster","cluster.x-k8s.io/control-plane-name"] || key == "app.kubernetes.io/managed-by" && oldObject.metadata.labels[key] == "quorate")'
    rules:
      - apiGroups: ['*']
        apiVersions: ['*']
        operations: [DELETE]
        resources: ['*']
        scope: Namespaced
  {{- end }}
{{- end }}
