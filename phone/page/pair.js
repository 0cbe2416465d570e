// Creates the passkey, and sends its public key to the computer.
import { Computer } from "./computer.js";
import { Mailbox, fromBase64, keySize, sha256, toHex } from "./mailbox.js";
import { create, remember } from "./passkey.js";
import { byId, controls, element, showDamaged, showState } from "./view.js";

const pairAgain = "To pair, run “keygrant phone pair” again and scan the new code.";

/** Returns null if the link is damaged. @param {URLSearchParams} fields */
function read(fields) {
  try {
    const link = { id: "pairing", server: fields.get("s") ?? "", token: fields.get("t") ?? "", since: Number(fields.get("n")) };
    const key = fromBase64(fields.get("pair") ?? "");
    return key.length === keySize && link.since > 0 ? { link, mailbox: new Mailbox(key), host: new URL(link.server).host } : null;
  } catch {
    return null;
  }
}

/** @param {URLSearchParams} fields */
export async function pair(fields) {
  const invitation = read(fields);
  if (!invitation) return showDamaged();
  const { link, mailbox, host } = invitation;
  const machine = (byId("machine").textContent = fields.get("m") ?? "");
  const challenge = await mailbox.derive("pairing");
  const topic = await mailbox.topic("push");
  // The start of the topic comes first, as a list of passkeys cuts long names.
  const name = `${topic.slice(0, 13)} on ${machine}, ${fields.get("h") ?? ""}`;
  /** The passkey that this tab made. It survives a reload. @type {{fingerprint: string, proof: object} | undefined} */
  let made = history.state?.made;

  const showFingerprint = (/** @type {string} */ fingerprint) =>
    showState("plain", "Compare the fingerprint", element("pre", "fingerprint", fingerprint),
      "Allow the pairing on the computer only if it shows the same.",
      "If the computer shows nothing, run “keygrant phone pair” again.");

  /**
   * @param {"good" | "plain"} tone
   * @param {string} title
   * @param {string} text
   */
  const showTopic = (tone, title, text) =>
    showState(tone, title, text, `In the ntfy app, subscribe to this topic on ${host}:`, element("pre", "topic", topic),
      "Then try “keygrant phone test”.");

  const sendPasskey = () => {
    if (!made || computer.closed) return;
    showState("busy", "Sending the passkey", "Waiting for the computer to confirm it.");
    computer.send({ proof: made.proof });
  };

  const makePasskey = async () => {
    const { attestationObject, proof } = await create(mailbox, challenge, name);
    const hash = toHex((await sha256(attestationObject)).slice(0, 10)).toUpperCase();
    made = { proof, fingerprint: hash.replace(/(.{4})(?=.)/g, "$1 ") };
    history.replaceState({ link: String(fields), made }, "", location.pathname); // the link holds the mailbox key
    sendPasskey();
  };

  const computer = new Computer(mailbox, link, {
    waiting() {
      if (made) return sendPasskey();
      showState("plain", "Pair this phone", "Continue only if you have just run “keygrant phone pair” yourself.",
        controls("It stays with you. The computer gets only its public key.", { "Create a passkey": makePasskey }));
    },
    // For a pairing, an ending's text is the fingerprint of the passkey that the computer received.
    ended({ state, text }) {
      const mine = text === made?.fingerprint;
      if (state === "pending" && mine) {
        showFingerprint(text);
      } else if (state === "pending") {
        // Do not show that fingerprint: the user could then approve a stranger's passkey.
        showState("bad", "This link has been used", "The computer got a passkey that this page did not make. Deny the pairing there.",
          pairAgain);
      } else if (state !== "allowed") {
        showState("bad", "Not paired",
          state === "denied" ? "The computer did not allow it." : "The pairing was cancelled, or its time ran out.", pairAgain);
      } else if (mine) {
        remember(mailbox);
        history.replaceState({ link: String(fields) }, "", location.pathname); // by the next reload, it may be unpaired
        showTopic("good", "Paired", "One step is left.");
      } else if (made) {
        showState("bad", "Another device was paired", "Run “keygrant phone unpair” on the computer now.");
      } else {
        showTopic("plain", "This link has been used",
          "This page cannot tell whether the phone is still paired. If “keygrant status” shows that it is, continue as below.");
      }
    },
    silent() {
      computer.showSilence("This page cannot tell whether the pairing still waits, or whether this phone is paired.",
        "On the computer, “keygrant status” shows whether a phone is paired.", pairAgain);
    },
  });
  showState("busy", "Asking the computer");
  await computer.follow();
}
