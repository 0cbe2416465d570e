// The phone's side of the mailbox: topics, encrypted messages and the ntfy server.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */
/** @typedef {{server: string, token?: string}} Ntfy */
/** @typedef {"allowed" | "denied" | "expired" | "withdrawn" | "failed" | "pending"} State */
/** @typedef {{state: State, text: string, pass?: boolean, waits?: boolean}} Ending */
/** @typedef {(trouble: string) => void} Report is told why a call to ntfy has to be tried again, and "" when one succeeds */
/** @typedef {{id: string, part: number, parts?: number, data?: string, echo?: string, left?: number, ending?: Ending}} Message */

export const keySize = 32;

export const unreachable = "The ntfy server cannot be reached.";

/** @param {string} text */
export const utf8 = (text) => new TextEncoder().encode(text);

/** Reads base64 in either alphabet. @param {string} text */
export const fromBase64 = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer | Bytes} data */
export const toBase64 = (data) =>
  btoa(String.fromCharCode(...new Uint8Array(data))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

/** @param {Bytes} data */
export const toHex = (data) => Array.from(data, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @param {BlobPart[]} parts */
export const concat = async (...parts) => new Uint8Array(await new Blob(parts).arrayBuffer());

/** @param {BlobPart[]} parts */
export const sha256 = async (...parts) => new Uint8Array(await crypto.subtle.digest("SHA-256", await concat(...parts)));

/** @param {number} ms */
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export class Mailbox {
  /** @param {Bytes} key */
  constructor(key) {
    this.key = key;
  }

  /** @param {string} label */
  derive(label) {
    return sha256(`keygrant ${label}\n`, this.key);
  }

  /** @param {"push" | "request" | "reply"} kind */
  async topic(kind) {
    return "keygrant-" + toHex((await this.derive(`${kind} topic`)).slice(0, 12));
  }

  async #cipher() {
    return crypto.subtle.importKey("raw", await this.derive("cipher"), "AES-GCM", false, ["encrypt", "decrypt"]);
  }

  /**
   * Returns the message, or null if it was not sealed with this key for this purpose.
   * @param {"link" | "to phone"} purpose
   * @param {string} text
   * @returns {Promise<unknown>}
   */
  async open(purpose, text) {
    try {
      const sealed = fromBase64(text);
      const how = { name: "AES-GCM", iv: sealed.slice(0, 12), additionalData: utf8(purpose) };
      return JSON.parse(new TextDecoder().decode(await crypto.subtle.decrypt(how, await this.#cipher(), sealed.slice(12))));
    } catch {
      return null;
    }
  }

  /**
   * Posts a reply to the computer, through rate limits and outages, until signal ends.
   * @param {Ntfy} ntfy
   * @param {object} reply
   * @param {AbortSignal} signal
   * @param {Report} [report]
   */
  async send(ntfy, reply, signal, report) {
    const iv = crypto.getRandomValues(new Uint8Array(12));
    const how = { name: "AES-GCM", iv, additionalData: utf8("to computer") };
    const body = toBase64(await concat(iv, await crypto.subtle.encrypt(how, await this.#cipher(), utf8(JSON.stringify(reply)))));
    await fetchWithRetry(ntfy, `${await this.topic("reply")}?firebase=no`, { method: "POST", body, signal }, report);
  }

  /**
   * Yields the messages about one request, and null whenever a stream has opened.
   * It reconnects until signal ends.
   * @param {Ntfy} ntfy
   * @param {string} id
   * @param {number} since
   * @param {AbortSignal} signal
   * @param {Report} report
   * @returns {AsyncGenerator<Message | null>}
   */
  async *messages(ntfy, id, since, signal, report) {
    while (!signal.aborted) {
      const response = await fetchWithRetry(ntfy, `${await this.topic("request")}/json?since=${since}`, { signal }, report);
      for await (const line of lines(response)) {
        const event = JSON.parse(line);
        const message = /** @type {Message | null} */ (event.event === "message" ? await this.open("to phone", event.message) : null);
        if (event.event === "open" || message?.id === id) yield message;
      }
      await sleep(1000);
    }
  }
}

/**
 * @param {Ntfy} ntfy
 * @param {string} path
 * @param {RequestInit & {signal: AbortSignal}} options
 * @param {Report} [report]
 */
async function fetchWithRetry(ntfy, path, options, report) {
  const headers = new Headers(ntfy.token ? { Authorization: `Bearer ${ntfy.token}` } : {});
  for (let wait = 500; ; wait = Math.min(2 * wait, 5000)) {
    const response = await fetch(`${ntfy.server}/${path}`, { ...options, headers, cache: "no-store", redirect: "error" }).catch(() => null);
    options.signal.throwIfAborted();
    if (response?.ok) {
      report?.("");
      return response;
    }
    const refusal = await response?.json().catch(() => null);
    if (refusal?.code === 42908) throw new Error("The ntfy server's daily message quota is used up.");
    if (response && response.status < 500 && response.status !== 429) throw new Error(`The ntfy server answered ${response.status}.`);
    const limited = response?.status === 429;
    report?.(limited ? "The ntfy server has had too many requests from this phone." : unreachable);
    await sleep(limited ? 5000 : wait);
  }
}

/** Yields whole lines until the stream ends or breaks. @param {Response} response */
async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const chunk = await reader?.read().catch(() => undefined);
    if (!chunk || chunk.done) return;
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop() ?? "";
    yield* whole.filter(Boolean);
  }
}
