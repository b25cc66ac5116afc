# A ClusterClass with managed etcd, whose version follows that of Kubernetes, and one Cluster made from it.
# To upgrade both, set the Cluster's spec.topology.version to v1.34.3.
# In the sandbox it needs the real controllers: sandbox up --cluster-api DIR.
# Its etcd is for the sandbox's default machines: real kubeadm refuses 3.4. See the folder real-machines.
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalClusterTemplate
metadata:
  name: managed-etcd
spec:
  template:
    spec: {}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
kind: LocalMachineTemplate
metadata:
  name: managed-etcd
spec:
  template:
    spec: {}
---
apiVersion: quorate.cluster.x-k8s.io/v1alpha1
kind: ControlPlaneTemplate
metadata:
  name: managed-etcd
spec:
  template:
    spec:
      etcdClusterTemplate:
        spec:
          replicas: 3
          version: 3.4.15
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: managed-etcd
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
      kind: LocalClusterTemplate
      name: managed-etcd
  controlPlane:
    naming:
      template: '{{ .cluster.name }}'
    templateRef:
      apiVersion: quorate.cluster.x-k8s.io/v1alpha1
      kind: ControlPlaneTemplate
      name: managed-etcd
    machineInfrastructure:
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
        kind: LocalMachineTemplate
        name: managed-etcd
  patches:
    - name: etcd-version
      enabledIf: '{{ semverCompare ">=1.34" .builtin.controlPlane.version }}'
      definitions:
        - selector:
            apiVersion: quorate.cluster.x-k8s.io/v1alpha1
            kind: ControlPlaneTemplate
            matchResources:
              controlPlane: true
          jsonPatches:
            - op: replace
              path: /spec/template/spec/etcdClusterTemplate/spec/version
              value: 3.4.16
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: demo
spec:
  topology:
    classRef:
      name: managed-etcd
    version: v1.33.4
    controlPlane:
      replicas: 3
