// The passkey, and the mailbox key that it carries in its user handle.
import { Mailbox, concat, fromBase64, keySize, toBase64 } from "./mailbox.js";

/** @typedef {import("./mailbox.js").Bytes} Bytes */

const stored = "keygrant mailboxes";

/** Storage only saves a passkey prompt, so it does no harm if a browser refuses or clears it. @returns {Mailbox[]} */
export function knownMailboxes() {
  try {
    return (localStorage.getItem(stored)?.split(" ") ?? []).map((key) => new Mailbox(fromBase64(key)));
  } catch {
    return [];
  }
}

/** @param {Mailbox} mailbox */
export function remember(mailbox) {
  try {
    localStorage.setItem(stored, [...new Set([mailbox, ...knownMailboxes()].map((m) => toBase64(m.key)))].slice(0, 20).join(" "));
  } catch {
    // see knownMailboxes
  }
}

/**
 * @param {PublicKeyCredential} credential
 * @param {Record<string, ArrayBuffer>} parts
 */
function proof(credential, parts) {
  const response = Object.entries({ clientDataJSON: credential.response.clientDataJSON, ...parts })
    .map(([name, data]) => [name, toBase64(data)]);
  return { id: credential.id, rawId: credential.id, type: credential.type, response: Object.fromEntries(response) };
}

/**
 * @param {Mailbox} mailbox
 * @param {Bytes} challenge
 * @param {string} name
 */
export async function create(mailbox, challenge, name) {
  // A passkey replaces any other with the same handle, so each handle has a random suffix.
  const id = await concat(mailbox.key, crypto.getRandomValues(new Uint8Array(8)));
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials.create({
    publicKey: {
      challenge,
      rp: { name: "keygrant" },
      user: { id, name, displayName: name },
      pubKeyCredParams: [{ type: "public-key", alg: -7 }, { type: "public-key", alg: -257 }],
      authenticatorSelection: { residentKey: "required", userVerification: "required" },
    },
  }));
  const { attestationObject } = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  return { attestationObject, proof: proof(credential, { attestationObject }) };
}

/**
 * @param {Bytes} challenge
 * @param {Bytes[]} ids
 */
async function assert(challenge, ids) {
  const credential = /** @type {PublicKeyCredential} */ (await navigator.credentials.get({
    publicKey: { challenge, userVerification: "required", allowCredentials: ids.map((id) => ({ type: "public-key", id })) },
  }));
  return { credential, response: /** @type {AuthenticatorAssertionResponse} */ (credential.response) };
}

/**
 * The proof leaves out the user handle, which holds the mailbox key.
 * @param {Bytes} challenge
 * @param {Bytes} id
 */
export async function sign(challenge, id) {
  const { credential, response } = await assert(challenge, [id]);
  return proof(credential, { authenticatorData: response.authenticatorData, signature: response.signature });
}

/** Reads the mailbox key from a passkey that the person picks. */
export async function recoverMailbox() {
  const { response } = await assert(crypto.getRandomValues(new Uint8Array(32)), []);
  return new Mailbox(new Uint8Array(response.userHandle ?? new ArrayBuffer(0)).slice(0, keySize));
}
