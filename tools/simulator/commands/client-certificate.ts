import { KUBEADM_CONFIGS } from '../../../lib/api/cluster-api.ts';
import { ANNOTATION } from '../../../lib/api/names.ts';
import { all, amend } from '../../model/objects.ts';
import { changeServer } from '../../model/state.ts';
import { serversOf } from '../cluster/queries.ts';
import { command, required, serverCommand } from './command.ts';
import { ownerOf } from './edits.ts';

/** The commands about the API servers' client certificate for external etcd. */

const CENTURY_MS = 100 * 365 * 86_400_000;

export const CLIENT_CERTIFICATE = {
  /** Makes kubeadm's own certificates last so long that no machine is replaced for them. */
  'long-certificates': command([], ({ state }) => {
    for (const server of serversOf(state, 'cp')) changeServer(state, server, { expiresAt: state.now + CENTURY_MS });
  }),
  'stop-client-timer': serverCommand([], ({ state }, server) => {
    required(server.renewsClient, 'it has no such timer');
    changeServer(state, server, { renewsClient: false });
  }),
  /** Turns a KubeadmControlPlane and its machines into those of an earlier release, to which Quorate added nothing. */
  'remove-added-commands': command([], ({ state }) => {
    const spec = { preKubeadmCommands: null };
    const metadata = { annotations: { [ANNOTATION.addedCommands]: null } };
    amend(state, ownerOf(state, 'cp'), { metadata, spec: { kubeadmConfigSpec: spec } });
    for (const config of all(state, KUBEADM_CONFIGS)) amend(state, config, { spec });
    for (const server of serversOf(state, 'cp')) changeServer(state, server, { renewsClient: false });
  }),
};
