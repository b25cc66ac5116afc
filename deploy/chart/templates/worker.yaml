{{- define "quorate.worker.namespaced" }}
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes, etcdclusters]
    verbs: [get, list, patch, delete]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [etcdclusters]
    verbs: [create, update]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [etcdbackups]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [etcdmaintenances, etcdrestores]
    verbs: [list, patch]
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [etcdbackups/status, etcdmaintenances/status, etcdrestores/status]
    verbs: [update]
  # Where owner references are policed, setting blockOwnerDeletion takes the owner's finalizers.
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [controlplanes/status, etcdclusters/status, controlplanes/finalizers, etcdclusters/finalizers]
    verbs: [update]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/finalizers]
    verbs: [update]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machinepools]
    verbs: [list]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [get, list, patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes/status]
    verbs: [patch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes/finalizers]
    verbs: [update]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kubeadmconfigs]
    verbs: [get, list, create, patch, delete]
  # Each provider names its own kinds.
  - apiGroups: {{ toJson .Values.rbac.infrastructureGroups }}
    resources: ["*"]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update, patch, delete]
  # Where owner references are policed, changing them takes `delete`. A restored record needs new ones.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{- end -}}

{{- define "quorate.worker.clusterScoped" }}
  # The places under a policy are kept in its annotation.
  - apiGroups: [quorate.cluster.x-k8s.io]
    resources: [rolloutpolicies]
    verbs: [list, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
{{- end -}}

{{- $worker := .Values.worker -}}
{{- $identity := .Values.cloudIdentity -}}
{{- $own := dict "root" . "component" "worker" "usesApi" true "podLabels" $identity.podLabels -}}
{{- if not $worker.autoscaling.enabled }}{{ $_ := set $own "replicas" $worker.replicas }}{{ end -}}
{{ include "quorate.serviceAccount" (dict "root" . "component" "worker" "annotations" $identity.serviceAccountAnnotations) }}
{{- include "quorate.roles" $own }}
---
{{ include "quorate.disruptionBudget" $own }}
---
{{ include "quorate.deployment" $own }}
      containers:
        {{- include "quorate.container" $own | nindent 8 }}
            - { name: QUORATE_CONCURRENCY, value: {{ $worker.concurrency | quote }} }
            - { name: QUORATE_PROBE_SECONDS, value: {{ $worker.probeSeconds | quote }} }
            {{- with $worker.probesPerSecond }}
            - { name: QUORATE_PROBES_PER_SECOND, value: {{ quote . }} }
            {{- end }}
            {{- with .Values.watchNamespace }}
            - { name: QUORATE_NAMESPACE, value: {{ quote . }} }
            {{- end }}
            {{- with .Values.watchFilter }}
            - { name: QUORATE_WATCH_FILTER, value: {{ quote . }} }
            {{- end }}
            {{- with $identity.allow }}
            - { name: QUORATE_ALLOW_CLOUD_IDENTITY, value: {{ toJson . | quote }} }
            {{- end }}
            {{- include "quorate.redisEnv" . | nindent 12 }}
            {{- range $worker.env }}
            - {{ toJson . }}
            {{- end }}
          {{- include "quorate.redisFiles" . }}
{{- if $worker.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "quorate.metadata" $own }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: quorate-worker }
  minReplicas: {{ $worker.autoscaling.minReplicas | int }}
  maxReplicas: {{ $worker.autoscaling.maxReplicas | int }}
  metrics:
    - type: External
      external:
        metric:
          name: quorate_queue_jobs
          selector: { matchLabels: { queue: clusters, state: waiting } }
        target: { type: AverageValue, averageValue: {{ $worker.autoscaling.waitingJobsPerWorker | int | quote }} }
{{- end }}
