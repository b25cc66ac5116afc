# See docs/how-to/install.md. values.schema.json refuses unknown keys.

# No image is published. Build deploy/Dockerfile, push it to your registry, and name it here.
# The default works only on nodes that were given an image of that name.
image: localhost/quorate:0.1.0
imagePullPolicy: IfNotPresent
# Names of Secrets.
imagePullSecrets: []

logLevel: info
# For the webhook, the metrics and a dashboard that has a password. Use '::' where Pods have IPv6.
listenAddress: 0.0.0.0
# Manage only this namespace, and have rights only there. It must exist. Empty means all. See docs/reference/rights.md.
watchNamespace: ''
# Manage only the clusters that have this value in the label cluster.x-k8s.io/watch-filter. Empty means all.
watchFilter: ''

# These apply to every Pod.
nodeSelector: {}
# A cluster that manages itself may have no other nodes.
tolerations: [{ key: node-role.kubernetes.io/control-plane, effect: NoSchedule }]
priorityClassName: ''
podAnnotations: {}
# The user that each container runs as. Set it to null where the platform assigns one.
runAsUser: 65532

crds:
  # They are upgraded with the chart, and stay when it is uninstalled.
  install: true

rbac:
  # Where your providers' machines and machine templates are.
  infrastructureGroups: [infrastructure.cluster.x-k8s.io]
  # The kubeadm bootstrap provider's ServiceAccount. It renders nothing for a ControlPlane that it can't read.
  kubeadmBootstrap:
    namespace: capi-kubeadm-bootstrap-system
    name: capi-kubeadm-bootstrap-manager

webhook:
  replicas: 2
  certificate:
    # self-managed or cert-manager.
    source: self-managed
    # For cert-manager: an issuer of yours that fills in ca.crt. Without one, the chart adds a CA.
    issuerRef: {}
  resources:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 512Mi }

watcher:
  replicas: 2
  resyncSeconds: 60
  leaseSeconds: 15
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { memory: 1Gi }

worker:
  replicas: 2
  concurrency: 16
  probeSeconds: 10
  # A limit for all workers together. A fleet of more than probeSeconds times this many clusters is probed less often.
  probesPerSecond: null
  # More variables, as in a container's `env`. HTTPS_PROXY and NO_PROXY say how workload clusters are reached.
  env: []
  # Needs an adapter that serves quorate_queue_jobs as an external metric. It takes the place of `replicas`.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 8
    waitingJobsPerWorker: 16
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    # This leaves room for the connections to 512 clusters, and for backups.
    limits: { memory: 1536Mi }

# Lets backups use the workers' own identity in AWS, Azure or Google Cloud. See docs/reference/storage.md.
cloudIdentity:
  # Each entry has `namespaces` and one storage, such as { namespaces: [team-a], s3: { bucket: backups } }.
  # A namespace can use only its own folder of that storage. While this is empty, the identity is never used.
  allow: []
  # These two are for the workers alone.
  serviceAccountAnnotations: {}
  podLabels: {}

dashboard:
  enabled: true
  # A Secret with the key `password`. Without one, the dashboard is on its Pod's loopback, for kubectl port-forward.
  passwordSecret: ''
  # Another such Secret, for the user `admin`. Only an admin may retry steps and change the queues.
  adminPasswordSecret: ''
  # With neither Secret, `admin` gives that right to whoever can forward the port.
  anonymousRole: viewer
  resources:
    requests: { cpu: 10m, memory: 256Mi }
    limits: { memory: 1Gi }

redis:
  # A Secret with the key `password`. Without one, Helm makes a password for the bundled Redis.
  passwordSecret: ''
  # The bundled Redis. It keeps nothing on disk, because Quorate loses nothing with it.
  image: docker.io/library/redis:8.8.0
  resources:
    requests: { cpu: 10m, memory: 32Mi }
    limits: { memory: 256Mi }
  external:
    # redis://[user@]host[:port][/database], or rediss:// for TLS. It takes the place of the bundled Redis.
    url: ''
    # A list of host:port. The URL's host is then the name of the master.
    sentinels: []
    # A Secret with the key `password`.
    sentinelPasswordSecret: ''
    # A Secret with the key `ca.crt`.
    caSecret: ''
    # A Secret with the keys `tls.crt` and `tls.key`.
    clientCertificateSecret: ''

networkPolicy:
  enabled: true
  # Each is a list of NetworkPolicy peers.
  metricsFrom: [{ namespaceSelector: {} }]
  dashboardFrom: [{ namespaceSelector: {} }]
  # Empty admits any address, because API servers are seldom Pods that a selector could name.
  webhookFrom: []

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  prometheusRule: false
  # A ConfigMap with the label grafana_dashboard.
  grafanaDashboard: false
  # Labels for those three objects.
  labels: {}
  # Where your people can read docs/reference/monitoring.md. Alerts link to its sections.
  runbookUrl: docs/reference/monitoring.md
