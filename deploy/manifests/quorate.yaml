# Rendered from deploy/chart by scripts/deploy/render.ts. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: quorate-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quorate-webhook
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: webhook
  policyTypes:
    - Ingress
  ingress:
    - ports:
        - port: 9090
          protocol: TCP
      from:
        - namespaceSelector: {}
    - ports:
        - port: 9443
          protocol: TCP
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quorate-watcher
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: watcher
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: watcher
  policyTypes:
    - Ingress
  ingress:
    - ports:
        - port: 9090
          protocol: TCP
      from:
        - namespaceSelector: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quorate-worker
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: worker
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: worker
  policyTypes:
    - Ingress
  ingress:
    - ports:
        - port: 9090
          protocol: TCP
      from:
        - namespaceSelector: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quorate-dashboard
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: dashboard
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: dashboard
  policyTypes:
    - Ingress
  ingress:
    - ports:
        - port: 9090
          protocol: TCP
      from:
        - namespaceSelector: {}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: quorate-redis
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: redis
  policyTypes:
    - Ingress
    - Egress
  ingress:
    - ports:
        - port: 6379
          protocol: TCP
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: quorate
            matchExpressions:
              - key: app.kubernetes.io/component
                operator: In
                values:
                  - watcher
                  - worker
                  - dashboard
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quorate-watcher
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: watcher
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: watcher
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quorate-webhook
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: webhook
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quorate-worker
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: worker
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorate-dashboard
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: dashboard
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorate-redis
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: redis
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorate-watcher
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: watcher
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorate-webhook
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorate-worker
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: worker
---
apiVersion: v1
kind: Secret
metadata:
  name: quorate-webhook-tls
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-cluster-api
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: cluster-api
    cluster.x-k8s.io/aggregate-to-manager: "true"
rules:
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - controlplanetemplates
    verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
      - delete
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - etcdclusters
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-kubeadm-bootstrap
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: kubeadm-bootstrap
rules:
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-dashboard
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: dashboard
rules:
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - etcdclusters
      - etcdmaintenances
      - etcdbackups
    verbs:
      - list
      - watch
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machines
    verbs:
      - list
      - watch
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-viewer
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: viewer
rules:
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - controlplanetemplates
      - etcdclusters
      - etcdmaintenances
      - etcdbackups
      - etcdrestores
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - clusters
      - machines
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - list
      - watch
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - quorate-watcher
    verbs:
      - list
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - rolloutpolicies
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-editor
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: editor
rules:
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - controlplanetemplates
      - etcdclusters
      - etcdmaintenances
      - etcdbackups
      - etcdrestores
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - clusters
      - machines
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - list
      - watch
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - quorate-watcher
    verbs:
      - list
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - rolloutpolicies
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - controlplanetemplates
      - etcdclusters
      - etcdmaintenances
      - etcdbackups
      - etcdrestores
    verbs:
      - create
      - update
      - patch
      - delete
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes/scale
      - etcdclusters/scale
    verbs:
      - get
      - update
      - patch
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - rolloutpolicies
    verbs:
      - create
      - update
      - patch
      - delete
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes
    verbs:
      - patch
  - apiGroups:
      - bootstrap.cluster.x-k8s.io
    resources:
      - kubeadmconfigs
    verbs:
      - get
  - apiGroups:
      - infrastructure.cluster.x-k8s.io
    resources:
      - "*"
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-watcher
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: watcher
rules:
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - etcdclusters
      - etcdmaintenances
      - etcdbackups
      - etcdrestores
    verbs:
      - list
      - watch
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - etcdclusters
      - etcdmaintenances
    verbs:
      - get
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes/status
      - etcdclusters/status
      - etcdmaintenances/status
    verbs:
      - patch
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - clusters
      - machines
    verbs:
      - list
      - watch
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - secrets
      - configmaps
    verbs:
      - list
      - watch
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - rolloutpolicies
    verbs:
      - list
      - watch
  - apiGroups:
      - admissionregistration.k8s.io
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
    resourceNames:
      - quorate
    verbs:
      - get
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-webhook
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
rules:
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - etcdclusters
      - etcdmaintenances
    verbs:
      - get
      - list
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - clusters
      - machines
    verbs:
      - get
      - list
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanetemplates
    verbs:
      - get
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - clusterclasses
    verbs:
      - get
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes
    verbs:
      - get
      - list
  - apiGroups:
      - infrastructure.cluster.x-k8s.io
    resources:
      - "*"
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - namespaces
    verbs:
      - get
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-worker
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: worker
rules:
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes
      - etcdclusters
    verbs:
      - get
      - list
      - patch
      - delete
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - etcdclusters
    verbs:
      - create
      - update
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - etcdbackups
    verbs:
      - get
      - list
      - create
      - patch
      - delete
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - etcdmaintenances
      - etcdrestores
    verbs:
      - list
      - patch
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - etcdbackups/status
      - etcdmaintenances/status
      - etcdrestores/status
    verbs:
      - update
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - controlplanes/status
      - etcdclusters/status
      - controlplanes/finalizers
      - etcdclusters/finalizers
    verbs:
      - update
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machines/finalizers
    verbs:
      - update
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - clusters
    verbs:
      - get
      - list
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machines
    verbs:
      - get
      - list
      - create
      - patch
      - delete
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machines/status
    verbs:
      - patch
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machinedeployments
      - machinesets
      - machinepools
    verbs:
      - list
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes
    verbs:
      - get
      - list
      - patch
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes/status
    verbs:
      - patch
  - apiGroups:
      - controlplane.cluster.x-k8s.io
    resources:
      - kubeadmcontrolplanes/finalizers
    verbs:
      - update
  - apiGroups:
      - bootstrap.cluster.x-k8s.io
    resources:
      - kubeadmconfigs
    verbs:
      - get
      - list
      - create
      - patch
      - delete
  - apiGroups:
      - infrastructure.cluster.x-k8s.io
    resources:
      - "*"
    verbs:
      - get
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - secrets
    verbs:
      - get
      - create
      - update
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
      - create
      - update
      - delete
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
  - apiGroups:
      - quorate.cluster.x-k8s.io
    resources:
      - rolloutpolicies
    verbs:
      - list
      - patch
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-kubeadm-bootstrap
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: kubeadm-bootstrap
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quorate-kubeadm-bootstrap
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:serviceaccount:capi-kubeadm-bootstrap-system:capi-kubeadm-bootstrap-manager
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-dashboard
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: dashboard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quorate-dashboard
subjects:
  - kind: ServiceAccount
    name: quorate-dashboard
    namespace: quorate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-watcher
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: watcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quorate-watcher
subjects:
  - kind: ServiceAccount
    name: quorate-watcher
    namespace: quorate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-webhook
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quorate-webhook
subjects:
  - kind: ServiceAccount
    name: quorate-webhook
    namespace: quorate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate-worker
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: worker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: quorate-worker
subjects:
  - kind: ServiceAccount
    name: quorate-worker
    namespace: quorate-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate-watcher
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: watcher
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - quorate-watcher
    verbs:
      - get
      - update
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - quorate-webhook-tls
    verbs:
      - get
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-watcher
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: watcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: quorate-watcher
subjects:
  - kind: ServiceAccount
    name: quorate-watcher
    namespace: quorate-system
---
apiVersion: v1
kind: Service
metadata:
  name: quorate-redis
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: redis
spec:
  selector:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: redis
  ports:
    - name: redis
      port: 6379
      targetPort: redis
---
apiVersion: v1
kind: Service
metadata:
  name: quorate-webhook
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
  ports:
    - name: webhook
      port: 9443
      targetPort: webhook
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorate-dashboard
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: dashboard
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: dashboard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quorate
        app.kubernetes.io/component: dashboard
    spec:
      serviceAccountName: quorate-dashboard
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: quorate
              app.kubernetes.io/component: dashboard
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
      containers:
        - name: manager
          image: localhost/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - dashboard
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 10m
              memory: 256Mi
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          env:
            - name: QUORATE_LOG_LEVEL
              value: info
            - name: QUORATE_METRICS_HOST
              value: 0.0.0.0
            - name: QUORATE_METRICS_PORT
              value: "9090"
            - name: QUORATE_PORT
              value: "3000"
            - name: QUORATE_ANONYMOUS_ROLE
              value: viewer
            - name: QUORATE_REDIS_URL
              value: redis://quorate-redis:6379
            - name: QUORATE_REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: quorate-redis
                  key: password
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorate-redis
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: redis
spec:
  replicas: 1
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quorate
        app.kubernetes.io/component: redis
    spec:
      serviceAccountName: quorate-redis
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: quorate
              app.kubernetes.io/component: redis
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
      containers:
        - name: redis
          image: docker.io/library/redis:8.8.0
          imagePullPolicy: IfNotPresent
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
            - name: REDIS_BIND
              value: 0.0.0.0
            - name: REDIS_PORT
              value: "6379"
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: quorate-redis
                  key: password
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
          ports:
            - name: redis
              containerPort: 6379
          livenessProbe:
            tcpSocket:
              port: redis
          readinessProbe:
            tcpSocket:
              port: redis
            periodSeconds: 2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorate-watcher
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: watcher
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quorate
        app.kubernetes.io/component: watcher
    spec:
      serviceAccountName: quorate-watcher
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: quorate
              app.kubernetes.io/component: watcher
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
      containers:
        - name: manager
          image: localhost/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - watcher
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 256Mi
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          env:
            - name: QUORATE_LOG_LEVEL
              value: info
            - name: QUORATE_METRICS_HOST
              value: 0.0.0.0
            - name: QUORATE_METRICS_PORT
              value: "9090"
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: QUORATE_LEASE
              value: $(POD_NAMESPACE)/quorate-watcher
            - name: QUORATE_LEASE_IDENTITY
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: QUORATE_LEASE_SECONDS
              value: "15"
            - name: QUORATE_RESYNC_SECONDS
              value: "60"
            - name: QUORATE_WEBHOOK_SECRET
              value: $(POD_NAMESPACE)/quorate-webhook-tls
            - name: QUORATE_REDIS_URL
              value: redis://quorate-redis:6379
            - name: QUORATE_REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: quorate-redis
                  key: password
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorate-webhook
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quorate
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: quorate-webhook
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: quorate
              app.kubernetes.io/component: webhook
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
      containers:
        - name: manager
          image: localhost/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - webhook
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 192Mi
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: metrics
              containerPort: 9090
            - name: webhook
              containerPort: 9443
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          env:
            - name: QUORATE_LOG_LEVEL
              value: info
            - name: QUORATE_METRICS_HOST
              value: 0.0.0.0
            - name: QUORATE_METRICS_PORT
              value: "9090"
            - name: QUORATE_HOST
              value: 0.0.0.0
            - name: QUORATE_PORT
              value: "9443"
            - name: QUORATE_TLS_CERT
              value: /etc/quorate/tls/tls.crt
            - name: QUORATE_TLS_KEY
              value: /etc/quorate/tls/tls.key
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          volumeMounts:
            - name: tls
              mountPath: /etc/quorate/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: quorate-webhook-tls
            items:
              - key: tls.crt
                path: tls.crt
              - key: tls.key
                path: tls.key
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorate-worker
  namespace: quorate-system
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: worker
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quorate
        app.kubernetes.io/component: worker
    spec:
      serviceAccountName: quorate-worker
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: quorate
              app.kubernetes.io/component: worker
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
      containers:
        - name: manager
          image: localhost/quorate:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - worker
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          resources:
            limits:
              memory: 1536Mi
            requests:
              cpu: 100m
              memory: 256Mi
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          env:
            - name: QUORATE_LOG_LEVEL
              value: info
            - name: QUORATE_METRICS_HOST
              value: 0.0.0.0
            - name: QUORATE_METRICS_PORT
              value: "9090"
            - name: QUORATE_CONCURRENCY
              value: "16"
            - name: QUORATE_PROBE_SECONDS
              value: "10"
            - name: QUORATE_REDIS_URL
              value: redis://quorate-redis:6379
            - name: QUORATE_REDIS_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: quorate-redis
                  key: password
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: quorate
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
webhooks:
  - name: mutate.quorate.cluster.x-k8s.io
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: quorate-system
        name: quorate-webhook
        port: 9443
        path: /mutate
    rules:
      - apiGroups:
          - quorate.cluster.x-k8s.io
        apiVersions:
          - v1alpha1
        operations:
          - CREATE
          - UPDATE
        resources:
          - controlplanes
          - etcdclusters
  - name: kubeadm.quorate.cluster.x-k8s.io
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    reinvocationPolicy: IfNeeded
    clientConfig:
      service:
        namespace: quorate-system
        name: quorate-webhook
        port: 9443
        path: /mutate
    objectSelector:
      matchExpressions:
        - key: quorate.cluster.x-k8s.io/uses-etcd
          operator: Exists
    rules:
      - apiGroups:
          - controlplane.cluster.x-k8s.io
        apiVersions:
          - v1beta2
        operations:
          - CREATE
          - UPDATE
        resources:
          - kubeadmcontrolplanes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: quorate
  labels:
    app.kubernetes.io/name: quorate
    app.kubernetes.io/component: webhook
webhooks:
  - name: validate.quorate.cluster.x-k8s.io
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Fail
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: quorate-system
        name: quorate-webhook
        port: 9443
        path: /validate
    rules:
      - apiGroups:
          - quorate.cluster.x-k8s.io
        apiVersions:
          - v1alpha1
        operations:
          - CREATE
          - UPDATE
        resources:
          - controlplanes
          - etcdclusters
      - apiGroups:
          - quorate.cluster.x-k8s.io
        apiVersions:
          - v1alpha1
        operations:
          - UPDATE
        resources:
          - controlplanes/scale
          - etcdclusters/scale
      - apiGroups:
          - quorate.cluster.x-k8s.io
        apiVersions:
          - v1alpha1
        operations:
          - DELETE
        resources:
          - controlplanes
          - etcdclusters
      - apiGroups:
          - quorate.cluster.x-k8s.io
        apiVersions:
          - v1alpha1
        operations:
          - CREATE
          - UPDATE
        resources:
          - etcdmaintenances
  - name: cluster-class.quorate.cluster.x-k8s.io
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: quorate-system
        name: quorate-webhook
        port: 9443
        path: /validate
    matchConditions:
      - name: has-a-class
        expression: request.kind.kind != 'Cluster' || object.?spec.?topology.hasValue()
    rules:
      - apiGroups:
          - quorate.cluster.x-k8s.io
        apiVersions:
          - v1alpha1
        operations:
          - CREATE
          - UPDATE
        resources:
          - controlplanetemplates
      - apiGroups:
          - cluster.x-k8s.io
        apiVersions:
          - v1beta2
        operations:
          - CREATE
          - UPDATE
        resources:
          - clusters
  - name: teardown.quorate.cluster.x-k8s.io
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service:
        namespace: quorate-system
        name: quorate-webhook
        port: 9443
        path: /teardown
    objectSelector:
      matchExpressions:
        - key: cluster.x-k8s.io/cluster-name
          operator: Exists
    matchConditions:
      - name: cascades
        expression: request.userInfo.username in ["system:kube-controller-manager","system:serviceaccount:kube-system:generic-garbage-collector","system:serviceaccount:kube-system:namespace-controller"]
      - name: may-be-ours
        expression: oldObject.metadata.labels.exists(key, key in ["quorate.cluster.x-k8s.io/etcd-cluster","cluster.x-k8s.io/control-plane-name"] || key == "app.kubernetes.io/managed-by" && oldObject.metadata.labels[key] == "quorate")
    rules:
      - apiGroups:
          - "*"
        apiVersions:
          - "*"
        operations:
          - DELETE
        resources:
          - "*"
        scope: Namespaced
