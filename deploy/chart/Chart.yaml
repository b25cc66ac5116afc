apiVersion: v2
name: quorate
description: Runs Kubernetes control planes and their etcd clusters on stock Cluster API
type: application
version: 0.1.0
appVersion: 0.1.0
# For the webhook's preStop sleep.
kubeVersion: '>=1.30.0-0'
