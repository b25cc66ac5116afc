import type { Layout } from '../layout.ts';
import type { GuestSettings } from '../settings.ts';
import { enterNewCgroup } from './cgroup.ts';
import { createBridge } from './network.ts';
import { serveImages } from './registry.ts';

/** What the supervisor does for real machines, before it starts any other process. */
export async function prepareForGuests(paths: Layout, { cgroup, image }: GuestSettings): Promise<void> {
  enterNewCgroup(cgroup);
  await createBridge();
  await serveImages([paths.images, ...image.containers]);
}
