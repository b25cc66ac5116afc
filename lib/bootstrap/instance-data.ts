/** The only Jinja that an etcd machine's settings may use: a look-up in cloud-init's instance data. */

// What cloud-init defines on every cloud, both under `v1` and at the top level.
const STANDARD_KEYS =
  `availability_zone cloud_id cloud_name distro distro_release distro_version instance_id kernel_release
  local_hostname machine platform public_ssh_keys python_version region subplatform system_platform variant`.split(
    /\s+/,
  );
const STEP = String.raw`(?:\.[A-Za-z_]\w*|\[(?:0|[1-9]\d*|'[\w.:/-]+'|"[\w.:/-]+")\])`;
const LOOKUP = new RegExp(String.raw`\{\{ *((?:ds|v1)${STEP}+|(?:${STANDARD_KEYS.join('|')})${STEP}*) *\}\}`);

/**
 * Returns plain text at the even indexes, and expressions at the odd ones. Keys in an expression get single quotes,
 * which are valid inside a double-quoted YAML string: some providers parse the YAML before cloud-init renders it.
 */
export function splitAtLookups(text: string): string[] {
  return text.split(LOOKUP).map((part, index) => (index % 2 === 1 ? part.replaceAll('"', "'") : part));
}

/** The distinct expressions in all the strings of `value`. */
export function lookupsIn(value: unknown): string[] {
  if (typeof value === 'string') return [...new Set(splitAtLookups(value).filter((_, index) => index % 2 === 1))];
  return typeof value === 'object' && value !== null ? [...new Set(Object.values(value).flatMap(lookupsIn))] : [];
}
