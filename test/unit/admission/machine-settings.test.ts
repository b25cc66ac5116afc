import { expect, test } from 'vitest';
import { formatError } from '../../../functions/admission/review/validation-error.ts';
import { validateControlPlane } from '../../../functions/admission/validation/control-plane.ts';
import { schemaErrors } from '../../../functions/admission/validation/schema.ts';
import { controlPlane, machineTemplate } from '../../support/objects/api-objects.ts';

function errors(spec) {
  const written = controlPlane(spec);
  return [...validateControlPlane(written), ...schemaErrors({ kind: 'ControlPlane', written })].map(formatError);
}

const TOKEN = 'abcdef.0123456789abcdef';
const named = (template) => ({ machineNaming: { template } });
const tainted = (key) => ({
  machineTemplate: {
    spec: { ...machineTemplate.spec, taints: [{ key, effect: 'NoSchedule', propagation: 'Always' }] },
  },
});
const gated = (length) => ({
  machineTemplate: {
    spec: { ...machineTemplate.spec, readinessGates: Array.from({ length }, (_, n) => ({ conditionType: `A${n}` })) },
  },
});
const renewed = (certificatesExpiryDays, certificateValidityPeriodDays?) => ({
  rollout: { before: { certificatesExpiryDays } },
  kubeadmConfigSpec: { clusterConfiguration: { certificateValidityPeriodDays } },
});
const discovering = (discovery) => ({ kubeadmConfigSpec: { joinConfiguration: { discovery } } });
const as = (user) => discovering({ file: { kubeConfigPath: '/a', kubeConfig: { user } } });
const tokens = (...all) => ({
  kubeadmConfigSpec: { initConfiguration: { bootstrapTokens: all.map((token) => ({ token })) } },
});

test.each([
  [{ maintenanceWindow: { start: '02:00', durationMinutes: 60, timeZone: 'Berlin' } }, 'is not an IANA time zone'],
  [named('{{ .cluster.name }}'), 'It needs {{ .random }}'],
  [named('{{ .random }}-{{ .machineSet.name }}'), 'has {{ .machineSet.name }}. Use only'],
  [named(`{{ .random }}${'a'.repeat(70)}{{ printf "%.3s" .cluster.name }}`), 'has {{ printf'],
  [named('{{ .random }}-{{ .cluster.name'), 'has {{ .cluster.name. Use only'],
  [named('CP_{{ .random }}'), 'gives names such as CP_'],
  [named('{{ .random }}-'), 'gives names such as'],
  [tainted('node.kubernetes.io/unschedulable'), 'is reserved'],
  [tainted('node.cluster.x-k8s.io/uninitialized'), 'is reserved'],
  [tainted(`example.com/${'a'.repeat(64)}`), 'is too long'],
  [gated(28), 'Remove 1.'],
  [renewed(365), 'certificates last 365 days'],
  [renewed(30, 30), 'certificates last 30 days'],
  [renewed(6), 'certificatesExpiryDays: 6 does not match the schema'],
  [tokens(TOKEN, 'hunter2'), 'bootstrapTokens[1].token: is not a bootstrap token'],
  [tokens('{{ hunter2 }}'), 'bootstrapTokens[0].token: is not a bootstrap token'],
  [discovering({ tlsBootstrapToken: 'hunter2' }), 'tlsBootstrapToken: is not a bootstrap token'],
  [discovering({ bootstrapToken: { token: TOKEN }, file: { kubeConfigPath: '/a' } }), 'has both'],
  [as({}), 'user: needs either authProvider or exec'],
  [as({ exec: { command: 'a' }, authProvider: { name: 'b' } }), 'user: needs either authProvider or exec'],
])('%j is refused', (spec, message) => {
  expect(errors(spec)).toEqual([expect.stringContaining(message)]);
  expect(errors(spec).join()).not.toContain('hunter2');
});

test.each([
  named('{{ .cluster.name }}.{{.kubeadmControlPlane.name}}-{{ .random }}'),
  tainted('node.kubernetes.io/out-of-service'),
  gated(27),
  renewed(364),
  renewed(400, 730),
  tokens(TOKEN),
  discovering({ bootstrapToken: { token: '{{ ds.meta_data.token }}' } }),
  discovering({ bootstrapToken: {}, file: { kubeConfigPath: '/a' } }),
  as({ exec: { command: 'a' } }),
])('%j is accepted', (spec) => {
  expect(errors(spec)).toEqual([]);
});
