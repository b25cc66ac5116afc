import { z } from 'zod';
import { int32, stringMap, text } from './fields.ts';

/** How a joining machine finds the cluster, and how the two come to trust each other. */

const list = (length: number, description: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(text(length)).max(100).optional().describe(description);

export const BootstrapToken = z.object({
  token: text(23).describe('The token: 6 lower-case letters or digits, a dot, and 16 more.'),
  description: text(512).optional().describe('What the token is for.'),
  ttlSeconds: int32().optional().describe('How long it is valid. The default is a day, and 0 means for ever.'),
  usages: list(256, 'What it may be used for: `signing`, `authentication`, or by default both.'),
  groups: list(256, 'The groups that it authenticates as.'),
});
export type BootstrapToken = z.infer<typeof BootstrapToken>;

const Cluster = z.object({
  server: text(512).optional().describe("URL of the API. The default is the Cluster's endpoint."),
  tlsServerName: text(512).optional().describe("The name to expect in the server's certificate."),
  insecureSkipTLSVerify: z.boolean().optional().describe("Skips the check of the server's certificate."),
  certificateAuthorityData: text(51_200)
    .meta({ format: 'byte' })
    .optional()
    .describe("The CA's certificate, in base64. The default is the cluster's CA."),
  proxyURL: text(512).optional().describe('A proxy for requests to the API.'),
});

const User = z.object({
  authProvider: z
    .object({ name: text().describe('Name of the plug-in.'), config: stringMap().optional().describe('Its settings.') })
    .optional()
    .describe('An authentication plug-in.'),
  exec: z
    .object({
      command: text(1024).describe('The program.'),
      args: list(512, 'Its arguments.'),
      env: z
        .array(z.object({ name: text(512).describe('Name of the variable.'), value: text(512).describe('Its value.') }))
        .max(100)
        .optional()
        .describe('Its further environment variables.'),
      apiVersion: text(512).optional().describe('The version of ExecCredential that it prints.'),
      provideClusterInfo: z.boolean().optional().describe('Tells the program about the cluster.'),
    })
    .optional()
    .describe('A program on the machine that prints credentials.'),
});

export const Discovery = z.object({
  bootstrapToken: z
    .object({
      token: text(512).optional().describe('The token. By default, Cluster API creates one for each machine.'),
      apiServerEndpoint: text(512).optional().describe("Host and port of the API. The default is the Cluster's."),
      caCertHashes: list(512, "Hashes of the CAs to trust. The default is that of the cluster's CA."),
      unsafeSkipCAVerification: z.boolean().optional().describe('Allows a join without any such hash.'),
    })
    .optional()
    .describe('Discovery with a bootstrap token, which is the default.'),
  file: z
    .object({
      kubeConfigPath: text(512).describe('Path of the kubeconfig on the machine, or its HTTPS URL.'),
      kubeConfig: z
        .object({
          cluster: Cluster.optional().describe('How to reach the API.'),
          user: User.describe('How to authenticate, with either `authProvider` or `exec`.'),
        })
        .optional()
        .describe('A kubeconfig to write to that path.'),
    })
    .optional()
    .describe('Discovery with a kubeconfig instead.'),
  tlsBootstrapToken: text(512).optional().describe('The token with which the kubelet asks for its certificate.'),
});
export type Discovery = z.infer<typeof Discovery>;
