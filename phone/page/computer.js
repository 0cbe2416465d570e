// Talks to the computer about one request or pairing. The page shows only what the computer reports.
// Its own timers decide when to ask, and never decide the result.
import { toBase64, unreachable } from "./mailbox.js";
import { controls, showState, showTrouble } from "./view.js";

/** @typedef {import("./mailbox.js").Message} Message */
/** @typedef {import("./mailbox.js").Ending} Ending */

/**
 * @typedef {object} Listener
 * @property {(message: Message) => void} [part] a part of the request has come
 * @property {(left: number) => void | Promise<void>} waiting the computer still waits for an answer, for so many milliseconds
 * @property {(ending: Ending) => void} ended the computer no longer waits
 * @property {() => void} silent the computer has not replied, but still may
 */

/** How long the computer has to reply, in milliseconds. */
const replyTimeout = 6000;

export class Computer {
  #stopped = new AbortController();
  #connection = new AbortController();
  #hello = "";
  #timer = 0;
  #pending = false;
  /** Settles when the last message has been posted. @type {Promise<unknown>} */
  #posted = Promise.resolve();
  /** What is wrong with the ntfy server, if anything is. */
  #trouble = "";
  /** How many messages ntfy has not accepted yet. */
  #unposted = 0;
  /** A stream is "old" once a message has been sent other than its own hello. @type {"closed" | "new" | "old"} */
  #stream = "closed";

  /**
   * @param {import("./mailbox.js").Mailbox} mailbox
   * @param {import("./mailbox.js").Ntfy & {id: string, since: number}} link
   * @param {Listener} listener
   */
  constructor(mailbox, link, listener) {
    this.mailbox = mailbox;
    this.link = link;
    this.listener = listener;
  }

  /** Whether the computer has stopped taking answers. */
  get closed() {
    return this.#pending || this.#stopped.signal.aborted;
  }

  /** Listens until the final ending. */
  async follow() {
    const { signal } = this.#stopped;
    // A page that was suspended may hold a connection that is dead.
    const wake = () => document.hidden || this.reconnect();
    document.addEventListener("visibilitychange", wake, { signal });
    document.addEventListener("resume", () => this.reconnect(), { signal });
    addEventListener("online", wake, { signal });
    addEventListener("offline", () => this.#report(unreachable), { signal });
    this.#startTimer();
    while (!signal.aborted) {
      const connection = (this.#connection = new AbortController());
      this.#stream = "closed";
      try {
        const messages = this.mailbox.messages(this.link, this.link.id, this.link.since, connection.signal, this.#report);
        for await (const message of messages) await this.#handle(message);
      } catch (error) {
        if (connection.signal.aborted) continue;
        this.#fail(/** @type {Error} */ (error));
        await new Promise((again) => connection.signal.addEventListener("abort", again));
      }
    }
  }

  /** @param {Message | null} message null when a stream has opened */
  async #handle(message) {
    if (this.#stopped.signal.aborted) return;
    if (!message) {
      this.sendHello();
      this.#stream = "new";
    } else if (message.ending) {
      clearTimeout(this.#timer);
      this.#pending = message.ending.state === "pending";
      if (!this.#pending) this.stop();
      this.listener.ended(message.ending);
    } else if (message.data) {
      this.listener.part?.(message);
    } else if (message.echo && message.echo === this.#hello && !this.closed) {
      clearTimeout(this.#timer);
      this.#hello = "";
      await this.listener.waiting(message.left ?? 0);
    }
  }

  stop() {
    clearTimeout(this.#timer);
    this.#report("");
    this.#stopped.abort();
    this.#connection.abort();
  }

  reconnect() {
    this.#startTimer();
    this.#connection.abort();
  }

  /** Asks whether the computer still waits. @param {boolean} [lacking] whether to ask for the request too */
  sendHello(lacking) {
    const hello = toBase64(crypto.getRandomValues(new Uint8Array(12)));
    this.send({ hello, lacking });
    this.#hello = hello;
  }

  /** Messages go in order, so an echo means that nothing sent before its hello was accepted. @param {object} message */
  send(message) {
    if (this.closed) return;
    this.#hello = "";
    this.#startTimer();
    if (this.#stream === "new") this.#stream = "old";
    this.#unposted++;
    this.#posted = this.#posted
      .then(() => this.mailbox.send(this.link, { id: this.link.id, ...message }, this.#stopped.signal, this.#report))
      .catch((error) => this.#fail(error))
      .finally(() => this.#unposted--);
  }

  #startTimer() {
    clearTimeout(this.#timer);
    if (!this.closed) this.#timer = setTimeout(() => this.#onTimeout(), replyTimeout);
  }

  /** Blames the computer only if ntfy has accepted every message, and a new stream has brought no reply. */
  #onTimeout() {
    if (this.#unposted > 0 || this.#stream === "closed") this.#report(this.#trouble || unreachable);
    if (!this.#trouble && this.#stream === "old") this.reconnect();
    else this.listener.silent();
  }

  /** @type {import("./mailbox.js").Report} */
  #report = (trouble) => {
    if (this.#stopped.signal.aborted) return;
    this.#trouble = trouble;
    showTrouble(trouble && !navigator.onLine ? "This phone is offline." : trouble);
  };

  /** @param {Error} error */
  #fail(error) {
    this.#report(error.message);
    if (!this.closed) this.listener.silent();
  }

  /** @param {string[]} advice */
  showSilence(...advice) {
    let title = "No reply from the computer";
    if (this.#trouble) title = navigator.onLine ? "The ntfy server is not available" : "This phone is offline";
    else advice.unshift("keygrant may have stopped, or the computer may be asleep or offline.");
    showState("plain", title, ...advice, controls("", {
      "Check again": async () => {
        showState("busy", "Asking the computer");
        this.reconnect();
      },
    }));
  }
}
