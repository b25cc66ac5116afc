# From the repository's root:  docker build -f deploy/Dockerfile -t REGISTRY/quorate:0.1.0 .
# The last stage is the image for all four services. `--target sandbox` is for docker-compose.yml.
ARG NODE_IMAGE=docker.io/library/node:24-bookworm-slim
ARG MICROMAMBA_IMAGE=docker.io/mambaorg/micromamba:2

FROM ${NODE_IMAGE} AS application
WORKDIR /opt/quorate
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund --no-update-notifier && rm -rf /root/.npm
COPY lib lib
COPY functions functions
# All but the sandbox, which starts programs and has no place in a management cluster.
COPY services/cli services/cli
COPY services/dashboard services/dashboard
COPY services/watcher services/watcher
COPY services/webhook services/webhook
COPY services/worker services/worker
# Left alone, V8 sizes its heap by the host's memory, and a busy worker takes about 200 MB more.
ENTRYPOINT ["node", "--max-semi-space-size=16", "--heap-growing-percent=50", "/opt/quorate/services/cli/main.ts"]

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM application AS sandbox
# What the machines' boot scripts call.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl openssl \
 && rm -rf /var/lib/apt/lists
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
COPY services/sandbox services/sandbox
COPY deploy/manifests deploy/manifests
COPY deploy/examples deploy/examples
ENV QUORATE_CACHE_DIR=/opt/programs KUBECONFIG=/sandbox/kubeconfig PATH=/sandbox/bin:$PATH
RUN node --input-type=module -e "await (await import('./services/sandbox/programs/programs.ts')).ensurePrograms()"
RUN install -d -o 65532 -g 65532 -m 700 /sandbox
USER 65532:65532

FROM application AS quorate
USER 65532:65532
