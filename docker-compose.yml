# Quorate's services, and a sandbox for them to manage. See docs/how-to/install.md.
#
#   docker compose up --build --detach --scale worker=3
#   docker compose exec sandbox kubectl apply -f deploy/examples/external-etcd.yaml
#
# The sandbox's machines are loopback addresses, so every container shares the host's network and listens on loopback.
name: quorate

x-redis-client: &redis-client
  QUORATE_REDIS_URL: redis://127.0.0.1:${QUORATE_REDIS_PORT:-6380}
  QUORATE_REDIS_PASSWORD: ${QUORATE_REDIS_PASSWORD:-sandbox}

x-confined: &confined
  network_mode: host
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  restart: unless-stopped

x-service: &service
  <<: *confined
  build:
    context: .
    dockerfile: deploy/Dockerfile
    target: quorate
  read_only: true
  stop_grace_period: 30s
  volumes: ['sandbox:/sandbox:ro']
  depends_on:
    # A sandbox makes new credentials each time it starts.
    sandbox: { condition: service_healthy, restart: true }

services:
  sandbox:
    <<: *confined
    build:
      context: .
      dockerfile: deploy/Dockerfile
      target: sandbox
    command: [sandbox, host, --dir, /sandbox, --webhook-port, '${QUORATE_WEBHOOK_PORT:-9443}']
    # The services would be left with the old credentials.
    restart: 'no'
    init: true
    volumes: ['sandbox:/sandbox']
    healthcheck:
      test: [CMD, node, /opt/quorate/services/cli/main.ts, sandbox, env, --dir, /sandbox]
      interval: 15s
      start_period: 2m

  redis:
    <<: *confined
    image: ${QUORATE_REDIS_IMAGE:-docker.io/library/redis:8.8.0}
    user: '65532:65532'
    read_only: true
    environment:
      REDIS_PORT: ${QUORATE_REDIS_PORT:-6380}
      REDIS_PASSWORD: ${QUORATE_REDIS_PASSWORD:-sandbox}
    entrypoint: [sh, -ec]
    command:
      - |
        hash=`printf %s "$$REDIS_PASSWORD" | sha256sum | cut -c1-64`
        exec redis-server - <<END
        bind 127.0.0.1
        port $$REDIS_PORT
        save ""
        user default on #$$hash ~* &* +@all
        END

  webhook:
    <<: *service
    command: [webhook]
    environment:
      QUORATE_KUBECONFIG: /sandbox/pki/webhook.kubeconfig
      QUORATE_PORT: ${QUORATE_WEBHOOK_PORT:-9443}
      QUORATE_TLS_CERT: /sandbox/pki/webhook.crt
      QUORATE_TLS_KEY: /sandbox/pki/webhook.key

  watcher:
    <<: *service
    command: [watcher]
    environment:
      <<: *redis-client
      QUORATE_KUBECONFIG: /sandbox/pki/watcher.kubeconfig
      QUORATE_LEASE: quorate-system/quorate-watcher

  worker:
    <<: *service
    command: [worker]
    environment:
      <<: *redis-client
      QUORATE_KUBECONFIG: /sandbox/pki/worker.kubeconfig
    deploy:
      replicas: 2

  dashboard:
    <<: *service
    command: [dashboard]
    environment:
      <<: *redis-client
      QUORATE_KUBECONFIG: /sandbox/pki/dashboard.kubeconfig
      QUORATE_PORT: ${QUORATE_DASHBOARD_PORT:-3000}
      QUORATE_ANONYMOUS_ROLE: admin

volumes:
  sandbox:
