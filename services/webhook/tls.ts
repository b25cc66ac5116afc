import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { explain, UserError } from '../../lib/process/errors.ts';
import type { Logger } from '../../lib/process/log.ts';
import { readSetting } from '../../lib/process/read-setting.ts';

interface Pair {
  cert: string;
  key: string;
}

// A kubelet replaces a mounted Secret by swapping a link, which a watch on the file would miss.
const CHECK_MS = 1000;

/** The webhook's certificate and key, from two files that may be replaced at any time. */
export class ServingCertificate {
  readonly #certFile: string;
  readonly #keyFile: string;
  #pair: Pair;

  constructor(certFile: string, keyFile: string) {
    this.#certFile = certFile;
    this.#keyFile = keyFile;
    this.#pair = this.#read();
  }

  get pair(): Pair {
    return this.#pair;
  }

  /** Calls `serve` with each new pair, ignoring missing or half-replaced files. Gives a function that stops checking. */
  follow(serve: (pair: Pair) => void, log: Logger): () => void {
    let reported: string | undefined;
    const check = (): void => {
      try {
        const pair = this.#read();
        reported = undefined;
        if (pair.cert === this.#pair.cert) return;
        serve(pair);
        this.#pair = pair;
        log.info('serving a new certificate');
      } catch (cause) {
        const error = explain(cause);
        if (error !== reported) log.warn({ error }, 'keeping the old certificate');
        reported = error;
      }
    };
    const timer = setInterval(check, CHECK_MS).unref();
    return () => clearInterval(timer);
  }

  #read(): Pair {
    const pair = { cert: readSetting('--tls-cert', this.#certFile), key: readSetting('--tls-key', this.#keyFile) };
    try {
      createSecureContext(pair);
      // TLS notices a wrong key only if it is of the certificate's own type.
      if (!new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key))) throw new Error('key mismatch');
    } catch (error) {
      const files = `${this.#certFile} and ${this.#keyFile}`;
      throw new UserError(`${files} are not a PEM certificate and its key: ${explain(error)}`);
    }
    return pair;
  }
}
