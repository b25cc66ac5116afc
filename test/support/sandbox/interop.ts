/** For the `clusterApi` option of `useSandbox`, `TestSandbox` and `sandboxUp`. */
export function clusterApiDir() {
  const directory = process.env.QUORATE_CLUSTER_API_DIR;
  if (directory) return directory;
  throw new Error(
    "Set QUORATE_CLUSTER_API_DIR to a directory with Cluster API's programs and manifests. docs/reference/setup.md lists them.",
  );
}
