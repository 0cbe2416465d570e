// Reading one request, and signing a verdict on it.
import { Computer } from "./computer.js";
import { concat, fromBase64, sha256 } from "./mailbox.js";
import { knownMailboxes, recoverMailbox, remember, sign } from "./passkey.js";
import { showRequest } from "./request.js";
import { byId, controls, showDamaged, showState, showTimeLeft } from "./view.js";

/** @typedef {import("./mailbox.js").Mailbox} Mailbox */
/** @typedef {import("./mailbox.js").Bytes} Bytes */
/** @typedef {import("./mailbox.js").Ending} Ending */
/** @typedef {"allow" | "pass" | "deny"} Verdict */
/** @typedef {import("./mailbox.js").Ntfy & {id: string, since: number, credential: string}} Link */

/**
 * @param {string} sealed
 * @returns {Promise<[Mailbox, Link]>}
 */
async function openLink(sealed) {
  for (const mailbox of knownMailboxes()) {
    const link = await mailbox.open("link", sealed);
    if (link) return [mailbox, /** @type {Link} */ (link)];
  }
  const why = knownMailboxes().length ? "It is damaged, or from a pairing that this browser has forgotten." : "It is encrypted.";
  return new Promise((resolve) =>
    showState("plain", "Your passkey opens this link", `${why} Opening approves nothing.`, controls("", {
      async Open() {
        const mailbox = await recoverMailbox();
        const link = await mailbox.open("link", sealed);
        if (!link) throw new Error("This link is damaged, or is not from the computer that this passkey is paired with.");
        remember(mailbox);
        resolve([mailbox, /** @type {Link} */ (link)]);
      },
    })));
}

/**
 * Whether the request's result differs from this page's answer.
 * @param {Ending} ending
 * @param {Verdict} given
 */
function differsFromAnswer({ state, pass }, given) {
  if (state === "allowed") return given !== (pass ? "pass" : "allow");
  return state !== "denied" || given !== "deny";
}

/**
 * @param {Ending} ending
 * @param {Verdict | null} given this page's answer, if it gave one
 */
function showEnding(ending, given) {
  const { state, text } = ending;
  const later = "This page will show the result when it comes, and so will “keygrant audit”.";
  const withPass = ending.pass ? ", with a pass" : "";
  if (state === "failed") showState("bad", "Not carried out", text);
  else if (ending.waits) showState("plain", "Still waiting", given ? `Your answer did not count. ${text}` : text, later);
  else if (state === "pending") showState("plain", "No result yet", text, later);
  else if (given && differsFromAnswer(ending, given)) showState("bad", "Your answer came too late", `Your answer did not count. ${text}`);
  else if (state === "allowed") showState(given ? "good" : "plain", (given ? "Allowed" : "Already allowed") + withPass, text);
  else if (state === "denied") showState("bad", given ? "Denied" : "Already denied", text);
  else showState("plain", state === "expired" ? "Expired" : "No longer waiting", text);
}

/** @param {Bytes[]} parts */
async function unpack(parts) {
  return concat(await new Response(new Blob(parts).stream().pipeThrough(new DecompressionStream("deflate-raw"))).blob());
}

/** @param {string} sealed */
export async function answer(sealed) {
  if (!/^[\w-]{100,}$/.test(sealed)) return showDamaged();
  const [mailbox, link] = await openLink(sealed);
  /** @type {Map<number, Bytes>} */
  const parts = new Map();
  let whole = false;
  let askedAgain = false;
  let onScreen = false;
  /** @type {Verdict | null} */
  let given = null;
  /** @type {Ending | null} */
  let ending = null;
  /** Kept here, because its field is removed whenever the request leaves the screen. */
  let typedNote = "";
  let clock = 0;

  const leaveRequest = () => {
    onScreen = false;
    clearInterval(clock);
    showTimeLeft(0);
  };

  /** Counts down the time that the computer reported, and then asks it again. @param {number} left */
  const countDown = (left) => {
    const end = performance.now() + left;
    clearInterval(clock);
    showTimeLeft(left);
    clock = setInterval(() => {
      showTimeLeft(end - performance.now());
      if (performance.now() < end + 2000) return;
      clearInterval(clock);
      computer.reconnect();
    }, 250);
  };

  const present = async () => {
    const bytes = await unpack([...parts].sort(([a], [b]) => a - b).map(([, data]) => data));
    const request = JSON.parse(new TextDecoder().decode(bytes));
    if (request.page !== 3) {
      computer.stop();
      return showState("bad", "This page does not match keygrant", "On the computer, run “keygrant phone page”, and publish it again.");
    }
    /**
     * Computes the hash in advance, because Safari allows a passkey prompt only directly after a tap.
     * @param {Verdict} verdict
     */
    const action = async (verdict, note = "") => {
      const challenge = await sha256(`keygrant verdict\n${verdict}\n`, bytes, note);
      return async () => {
        const proof = await sign(challenge, fromBase64(link.credential));
        given = verdict;
        if (ending) return showEnding(ending, given); // it came while the passkey's prompt was up
        leaveRequest();
        showState("busy", "Sending your answer", "Waiting for the computer to confirm it.");
        computer.send({ verdict, note, proof });
      };
    };
    let denial = action("deny", typedNote);
    byId("machine").textContent = request.machine;
    showRequest(request, given ? "The computer did not accept your answer, and is still waiting. Answer again." : "", {
      allow: await action("allow"),
      pass: await action("pass"),
      deny: async () => (await denial)(),
      note: (text) => (denial = action("deny", (typedNote = text))),
    }, typedNote);
    onScreen = true;
    given = null;
  };

  const computer = new Computer(mailbox, link, {
    part(message) {
      parts.set(message.part, fromBase64(message.data ?? ""));
      whole = parts.size === message.parts;
    },
    async waiting(left) {
      askedAgain = !whole && !askedAgain;
      if (askedAgain) return computer.sendHello(true);
      if (!whole) return showState("bad", "The request did not arrive",
        "Reload this page, or answer with “keygrant approve” on the computer.");
      if (!onScreen) await present();
      if (onScreen) countDown(left);
    },
    ended(latest) {
      ending = latest;
      leaveRequest();
      showEnding(ending, given);
    },
    silent() {
      leaveRequest();
      computer.showSilence(
        given ? "This page cannot tell whether your answer arrived."
          : "This page cannot tell whether the request still waits, or how it ended.",
        "On the computer, “keygrant status” shows what waits, and “keygrant audit” what happened.",
        ...(typedNote ? ["Your note is kept while this page stays open."] : []));
    },
  });
  showState("busy", "Asking the computer");
  await computer.follow();
}
