// Talking to the computer about one request or pairing. A page knows only what
// the computer says here: its own timers decide when to ask, and never the answer.
import { toBase64, unreachable } from "./mailbox.js";
import { controls, showState, showTrouble } from "./view.js";

/** @typedef {import("./mailbox.js").Letter} Letter */
/** @typedef {import("./mailbox.js").Ending} Ending */

/**
 * @typedef {object} Listener
 * @property {(letter: Letter) => void} [part] a part of the request has come
 * @property {(left: number) => void | Promise<void>} waiting the computer still waits for an answer, for so many milliseconds
 * @property {(ending: Ending) => void} ended it no longer does
 * @property {() => void} silent nothing was heard, though it may yet be
 */

/** How long the computer has to speak, in milliseconds. */
const patience = 6000;

export class Computer {
  #over = new AbortController();
  #connection = new AbortController();
  #hello = "";
  #timer = 0;
  #pending = false;
  /** Settles when the last message has been posted. @type {Promise<unknown>} */
  #posted = Promise.resolve();
  /** What is wrong with the ntfy server, if anything is. */
  #trouble = "";
  /** How many messages ntfy has yet to take. */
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
    return this.#pending || this.#over.signal.aborted;
  }

  /** Listens until the final ending. */
  async follow() {
    const { signal } = this.#over;
    // A page that was suspended may hold a connection that is dead.
    const wake = () => document.hidden || this.reconnect();
    document.addEventListener("visibilitychange", wake, { signal });
    document.addEventListener("resume", () => this.reconnect(), { signal });
    addEventListener("online", wake, { signal });
    addEventListener("offline", () => this.#report(unreachable), { signal });
    this.#expect();
    while (!signal.aborted) {
      const connection = (this.#connection = new AbortController());
      this.#stream = "closed";
      try {
        const letters = this.mailbox.letters(this.link, this.link.id, this.link.since, connection.signal, this.#report);
        for await (const letter of letters) await this.#take(letter);
      } catch (error) {
        if (connection.signal.aborted) continue;
        this.#fail(/** @type {Error} */ (error));
        await new Promise((again) => connection.signal.addEventListener("abort", again));
      }
    }
  }

  /** @param {Letter | null} letter null when a stream has opened */
  async #take(letter) {
    if (this.#over.signal.aborted) return;
    if (!letter) {
      this.greet();
      this.#stream = "new";
    } else if (letter.ending) {
      clearTimeout(this.#timer);
      this.#pending = letter.ending.state === "pending";
      if (!this.#pending) this.stop();
      this.listener.ended(letter.ending);
    } else if (letter.data) {
      this.listener.part?.(letter);
    } else if (letter.echo && letter.echo === this.#hello && !this.closed) {
      clearTimeout(this.#timer);
      this.#hello = "";
      await this.listener.waiting(letter.left ?? 0);
    }
  }

  stop() {
    clearTimeout(this.#timer);
    this.#report("");
    this.#over.abort();
    this.#connection.abort();
  }

  reconnect() {
    this.#expect();
    this.#connection.abort();
  }

  /** Asks whether the computer still waits. @param {boolean} [lacking] whether to ask for the request too */
  greet(lacking) {
    const hello = toBase64(crypto.getRandomValues(new Uint8Array(12)));
    this.send({ hello, lacking });
    this.#hello = hello;
  }

  /** Messages go in order, so an echo means that nothing sent before its hello was accepted. @param {object} message */
  send(message) {
    if (this.closed) return;
    this.#hello = "";
    this.#expect();
    if (this.#stream === "new") this.#stream = "old";
    this.#unposted++;
    this.#posted = this.#posted
      .then(() => this.mailbox.send(this.link, { id: this.link.id, ...message }, this.#over.signal, this.#report))
      .catch((error) => this.#fail(error))
      .finally(() => this.#unposted--);
  }

  #expect() {
    clearTimeout(this.#timer);
    if (!this.closed) this.#timer = setTimeout(() => this.#heardNothing(), patience);
  }

  /** The computer is blamed only if ntfy has taken every message, and a new stream has brought no reply. */
  #heardNothing() {
    if (this.#unposted > 0 || this.#stream === "closed") this.#report(this.#trouble || unreachable);
    if (!this.#trouble && this.#stream === "old") this.reconnect();
    else this.listener.silent();
  }

  /** @type {import("./mailbox.js").Report} */
  #report = (trouble) => {
    if (this.#over.signal.aborted) return;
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
    let title = "No word from the computer";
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
