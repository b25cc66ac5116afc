apiVersion: v2
name: quorate
description: Runs Kubernetes control planes and their etcd clusters on stock Cluster API
type: application
version: 0.1.0
appVersion: 0.1.0
# Quorate selects its custom resources by field, which is on by default since 1.31.
kubeVersion: '>=1.31.0-0'
