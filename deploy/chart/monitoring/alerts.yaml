# Prometheus rules. Each expression drops the labels of the process that reported, so that a change of leader does not
# restart an alert's clock.
groups:
  - name: quorate-services
    rules:
      - alert: QuorateDown
        expr: |
          label_replace(absent(quorate_watcher_leader == 1), "component", "watcher", "", "")
          or absent(quorate_build_info{component="worker"})
          or absent(quorate_build_info{component="webhook"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Quorate has no working {{ $labels.component }}.
          runbook_url: docs/reference/monitoring.md#quoratedown
      - alert: QuorateNotReconciling
        expr: sum(rate(quorate_passes_total[5m])) == 0 and count(quorate_settled) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Workers are running, but they finish no pass over any cluster.
          runbook_url: docs/reference/monitoring.md#quoratenotreconciling
      - alert: QuorateRedisUnreachable
        expr: min(quorate_redis_connected) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A Quorate process can't reach Redis.
          runbook_url: docs/reference/monitoring.md#quorateredisunreachable
      - alert: QuorateWatchFailing
        expr: max(quorate_watches_failing) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A watcher can't follow some of its kinds.
          runbook_url: docs/reference/monitoring.md#quoratewatchfailing
      - alert: QuorateQueueBacklog
        expr: sum(rate(quorate_queue_wait_seconds_sum[5m])) / sum(rate(quorate_queue_wait_seconds_count[5m])) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Clusters wait over 10 s for a worker, on average.
          runbook_url: docs/reference/monitoring.md#quoratequeuebacklog
      - alert: QuorateStepFailing
        expr: sum by (step) (rate(quorate_steps_total{result="failed"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The step {{ $labels.step }} keeps failing.
          runbook_url: docs/reference/monitoring.md#quoratestepfailing
      - alert: QuorateAdmissionErrors
        expr: sum(rate(quorate_admission_reviews_total{result="error"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The webhook keeps failing to review writes.
          runbook_url: docs/reference/monitoring.md#quorateadmissionerrors
      - alert: QuorateWebhookCertificateExpiring
        expr: min(quorate_webhook_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A webhook serves a certificate with under 7 days left.
          runbook_url: docs/reference/monitoring.md#quoratewebhookcertificateexpiring

  - name: quorate-clusters
    rules:
      - alert: QuorateStatusStale
        expr: |
          time() - max by (namespace, cluster) (quorate_last_observed_timestamp_seconds)
          and on (namespace, cluster) quorate_status_stale == 1
        for: 3m
        labels: { severity: warning }
        annotations:
          summary: The health of {{ $labels.namespace }}/{{ $labels.cluster }} has not been checked for {{ $value | humanizeDuration }}.
          runbook_url: docs/reference/monitoring.md#quoratestatusstale
      # Progress anywhere in the cluster counts, because its ControlPlane and its EtcdCluster wait for each other.
      - alert: QuorateRolloutStalled
        expr: |
          max by (namespace, cluster, kind, name) (quorate_settled) == 0
          unless on (namespace, cluster) quorate_paused == 1
          unless on (namespace, cluster) quorate_settled{reason="RolloutPaused"}
          unless on (namespace, cluster, kind, name) quorate_settled{reason=~"WaitingFor(Window|Turn)"}
          unless on (namespace, cluster, kind, name) (
            quorate_settled{reason=~"WaitingFor(Etcd|ControlPlane)|Rotating"}
            and on (namespace, cluster) quorate_rollout_waiting == 1
          )
          unless on (namespace, cluster)
            changes((max by (namespace, cluster, kind, name, state) (quorate_machines{state=~"existing|up_to_date"}))[5m:1m]) > 0
        for: 25m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not settled, and makes no progress.'
          runbook_url: docs/reference/monitoring.md#quoraterolloutstalled
      - alert: QuorateClusterUnavailable
        expr: max by (namespace, cluster, kind, name) (quorate_available) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} does not serve requests, or cannot be reached by Quorate.'
          runbook_url: docs/reference/monitoring.md#quorateclusterunavailable
      - alert: QuorateQuorumLost
        expr: max by (namespace, cluster) (quorate_etcd_quorum_margin) < 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The etcd of {{ $labels.namespace }}/{{ $labels.cluster }} has lost quorum.
          runbook_url: docs/reference/monitoring.md#quoratequorumlost
      # One healthy member has no margin either, but that was its owner's choice.
      - alert: QuorateQuorumAtRisk
        expr: |
          max by (namespace, cluster) (quorate_etcd_quorum_margin) == 0
          and on (namespace, cluster) quorate_etcd_members{role="voter", healthy="false"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The etcd of {{ $labels.namespace }}/{{ $labels.cluster }} is one failure from losing quorum.
          runbook_url: docs/reference/monitoring.md#quoratequorumatrisk
      # It fires with no choice too: then a person has all the more to do.
      - alert: QuorateRecoveryNeeded
        expr: max by (namespace, cluster) (quorate_recovery_choices)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The etcd of {{ $labels.namespace }}/{{ $labels.cluster }} is still down. It has {{ $value }} source(s) to restore from.
          runbook_url: docs/reference/monitoring.md#quoraterecoveryneeded
      - alert: QuorateBackupFailing
        expr: max by (namespace, cluster) (quorate_backups_healthy) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Backups of {{ $labels.namespace }}/{{ $labels.cluster }} fail, or are overdue.
          runbook_url: docs/reference/monitoring.md#quoratebackupfailing
      - alert: QuorateChangesNotBackedUp
        expr: max by (namespace, cluster) (quorate_changes_backed_up{reason=~"Behind|Gap"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The latest writes to the etcd of {{ $labels.namespace }}/{{ $labels.cluster }} can't be restored.
          runbook_url: docs/reference/monitoring.md#quoratechangesnotbackedup
      - alert: QuorateNearQuota
        expr: max by (namespace, cluster) (quorate_space_available{reason="NearQuota"}) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The etcd of {{ $labels.namespace }}/{{ $labels.cluster }} is near its quota.
          runbook_url: docs/reference/monitoring.md#quoratenearquota
      - alert: QuorateNoSpace
        expr: max by (namespace, cluster) (quorate_space_available{reason="NoSpace"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The etcd of {{ $labels.namespace }}/{{ $labels.cluster }} is full, and takes no writes.
          runbook_url: docs/reference/monitoring.md#quoratenospace
      # A KubeadmControlPlane has no CertificatesValid, so its CAs and machines are judged here.
      - alert: QuorateCertificateExpiring
        expr: |
          min by (namespace, cluster) (quorate_certificates_valid) == 0
          or min by (namespace, cluster) (quorate_certificate_expiry_timestamp_seconds{secret=~".*-(ca|proxy)"}) - time() < 30 * 86400
          or min by (namespace, cluster) (quorate_machine_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A certificate of {{ $labels.namespace }}/{{ $labels.cluster }} is not being renewed, is near its end, or has expired.
          runbook_url: docs/reference/monitoring.md#quoratecertificateexpiring
      - alert: QuorateCAKeyExposed
        expr: min by (namespace, cluster) (quorate_ca_key_protected) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Machines of {{ $labels.namespace }}/{{ $labels.cluster }} were given the key of etcd's CA, which should be rotated.
          runbook_url: docs/reference/monitoring.md#quoratecakeyexposed

  # The thresholds are those of etcd's own alerts. Each expression drops the worker's labels, so that an alert outlasts a
  # cluster's move to another worker.
  - name: quorate-etcd-members
    rules:
      - alert: QuorateSlowWalFsync
        expr: |
          histogram_quantile(0.99, sum by (namespace, cluster, member, member_name, le) (
            rate(quorate_etcd_member_wal_fsync_duration_seconds_bucket[5m])
          )) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The etcd member {{ $labels.member_name }} of {{ $labels.namespace }}/{{ $labels.cluster }} takes {{ $value | humanizeDuration }} to sync its log, at the 99th percentile.
          runbook_url: docs/reference/monitoring.md#quorateslowwalfsync
      - alert: QuorateSlowBackendCommit
        expr: |
          histogram_quantile(0.99, sum by (namespace, cluster, member, member_name, le) (
            rate(quorate_etcd_member_backend_commit_duration_seconds_bucket[5m])
          )) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The etcd member {{ $labels.member_name }} of {{ $labels.namespace }}/{{ $labels.cluster }} takes {{ $value | humanizeDuration }} to commit to its database, at the 99th percentile.
          runbook_url: docs/reference/monitoring.md#quorateslowbackendcommit
      - alert: QuorateSlowPeers
        expr: |
          histogram_quantile(0.99, sum by (namespace, cluster, member, member_name, le) (
            rate(quorate_etcd_member_peer_round_trip_seconds_bucket[5m])
          )) > 0.15
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The etcd member {{ $labels.member_name }} of {{ $labels.namespace }}/{{ $labels.cluster }} takes {{ $value | humanizeDuration }} for a round trip to its peers, at the 99th percentile.
          runbook_url: docs/reference/monitoring.md#quorateslowpeers
      - alert: QuorateFrequentLeaderChanges
        expr: |
          max by (namespace, cluster) (
            increase((max by (namespace, cluster, member) (quorate_etcd_member_leader_changes_total))[15m:1m])
          ) >= 4
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The etcd of {{ $labels.namespace }}/{{ $labels.cluster }} has changed its leader {{ $value | printf "%.0f" }} times in 15 minutes.
          runbook_url: docs/reference/monitoring.md#quoratefrequentleaderchanges
