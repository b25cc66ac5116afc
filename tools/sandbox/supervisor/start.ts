import { randomBytes } from 'node:crypto';
import { layout } from '../layout.ts';
import type { Manager } from '../managers/components.ts';
import { ownGuests, readEndpoints, type Endpoints } from '../settings.ts';
import type { Access } from '../management/access.ts';
import type { SandboxContext } from '../management/context.ts';
import { createCredentials, writePrivate } from '../management/credentials.ts';
import { apiServer, controllerManager, etcd, redis } from '../management/components.ts';
import { claimNetwork, PORTS } from '../network.ts';
import { startOperator } from '../management/operator.ts';
import { Service } from '../management/service.ts';
import { Workers } from './workers.ts';
import { serveStorage } from '../storage/server.ts';

/** Starts everything, each part as soon as it can be, and resolves when all is ready. */
export async function startSandbox(given: Omit<SandboxContext, 'network'>): Promise<void> {
  const guests = ownGuests(given.settings);
  if (guests) await (await import('../guest/start.ts')).prepareForGuests(given.paths, guests);
  const context = { ...given, network: await claimNetwork() };
  const { paths, settings, network, progress } = context;
  const credentials = await createCredentials(context);
  const password = randomBytes(24).toString('hex');
  const endpoints: Endpoints = {
    redisUrl: `redis://default:${password}@${network.host}:${PORTS.redis}`,
    dashboardUrl: `http://${network.host}:${PORTS.dashboard}`,
    // Backups are kept where the machines are, so that both outlive this management cluster.
    storageUrl:
      settings.machinesIn === undefined
        ? await serveStorage(context)
        : readEndpoints(layout(settings.machinesIn)).storageUrl,
  };

  progress(`Starting the management cluster on ${network.host}`);
  const queue = settings.withOperator ? new Service(context, redis(context, password)) : undefined;
  // An API server that finds no etcd waits a second before it tries again.
  await new Service(context, etcd(context, credentials)).untilLogged('serving client traffic');
  const server = new Service(context, apiServer(context, credentials));
  await queue?.untilLogged('Ready to accept connections');

  // The Kubernetes client is slow to load, so it is loaded while the API server starts.
  const { grantAccess, isServing } = await import('../management/access.ts');
  const access = await grantAccess(context, credentials.ca);
  const serving = server.until(() => isServing(access.kube));
  const installed = installApis(context, access, credentials.ca.cert, serving);
  const operator = { redisUrl: endpoints.redisUrl, webhook: credentials.webhook };
  const workers = settings.withOperator ? new Workers(context, endpoints.redisUrl) : undefined;
  await Promise.all([
    runControllers(context, access, installed, workers),
    Promise.all([import('../storage/webhook.ts'), serving]).then(([{ startStorageWebhook }]) =>
      startStorageWebhook(context, access.kube, credentials, endpoints.storageUrl),
    ),
    settings.withOperator && startOperator(context, operator, installed),
    workers?.ready,
  ]);
  const served: Endpoints = settings.withOperator ? endpoints : { ...endpoints, redisUrl: '', dashboardUrl: '' };
  writePrivate(paths.endpoints, JSON.stringify(served));
}

async function installApis(
  context: SandboxContext,
  access: Access,
  caCert: string,
  serving: Promise<void>,
): Promise<Manager[]> {
  const [{ install }, managers] = await Promise.all([import('./install.ts'), givenManagers(context, caCert), serving]);
  context.progress('Installing the CRDs');
  await install(context, access.kube, caCert, managers);
  return managers;
}

async function givenManagers({ settings, network }: SandboxContext, caCert: string): Promise<Manager[]> {
  if (settings.clusterApi === undefined) return [];
  const { readManagers } = await import('../managers/components.ts');
  return readManagers(settings.clusterApi, network.host, caCert);
}

async function runControllers(
  context: SandboxContext,
  access: Access,
  installed: Promise<Manager[]>,
  workers: Workers | undefined,
): Promise<void> {
  const [{ startControllers }, managers] = await Promise.all([import('./controllers.ts'), installed]);
  context.progress('Starting the controllers');
  // The garbage collector looks for new kinds only every 30 s, so it starts after the CRDs.
  const collector = new Service(context, controllerManager(context, access.controllerManager));
  await Promise.all([startControllers(context, access.kube, workers), collector.untilLogged('garbagecollector')]);
  if (managers.length === 0) return;
  context.progress("Starting Cluster API's managers");
  const { areRolesAggregated, startManagers } = await import('../managers/managers.ts');
  await collector.until(() => areRolesAggregated(access.kube));
  await startManagers(context, access, managers);
}
