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
COPY services services
# The tools that the CLI runs. The sandbox starts programs, and has no place in a management cluster.
COPY tools/convert tools/convert
COPY tools/doctor tools/doctor
COPY tools/recover tools/recover
COPY tools/model tools/model
COPY tools/plan tools/plan
# Left alone, V8 sizes its heap by the host's memory, and a busy worker takes about 200 MB more.
ENTRYPOINT ["node", "--max-semi-space-size=16", "--heap-growing-percent=50", "/opt/quorate/services/cli/main.ts"]

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM application AS sandbox
# What the machines' boot scripts call.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl openssl \
 && rm -rf /var/lib/apt/lists
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
COPY tools/sandbox tools/sandbox
COPY deploy/manifests deploy/manifests
COPY deploy/examples deploy/examples
ENV QUORATE_CACHE_DIR=/opt/programs KUBECONFIG=/sandbox/kubeconfig PATH=/sandbox/bin:$PATH
RUN node --input-type=module -e "await (await import('./tools/sandbox/programs/programs.ts')).ensurePrograms()"
RUN install -d -o 65532 -g 65532 -m 700 /sandbox
USER 65532:65532

FROM application AS quorate
USER 65532:65532
