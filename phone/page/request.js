// Drawing a request, and the choices under it.
import { byId, controls, element } from "./view.js";

/** @typedef {{text: string, sign?: boolean}} Span */
/** @typedef {{label: string, text: Span[], diff?: boolean}} Labelled */

/**
 * @typedef {object} View
 * @property {Span[]} question
 * @property {Span[][]} warnings
 * @property {Labelled[]} notes
 * @property {Span[]} subject
 * @property {boolean} [leads]
 * @property {string} [danger]
 * @property {Labelled[]} [excerpts]
 * @property {Labelled[]} facts
 * @property {Labelled[]} [claims]
 * @property {Labelled[]} documents
 * @property {{button: string, request: View}} [pass]
 * @property {number} [maxNote]
 */

/**
 * @typedef {object} Answers
 * @property {() => Promise<void>} allow
 * @property {() => Promise<void>} pass
 * @property {() => Promise<void>} deny
 * @property {(text: string) => void} note sets what a later deny carries
 */

/** How long the buttons of a prompt that replaced another stay off, in milliseconds, so that a double tap misses them. */
const settleTime = 700;

/** @param {Span} span */
const drawSpan = (span) => (span.sign ? element("span", "sign", span.text) : span.text);

/** @param {Span[]} list */
function spans(list) {
  const all = new DocumentFragment();
  for (const span of list) all.append(drawSpan(span));
  return all;
}

/** @param {Labelled[]} facts */
const list = (facts) => element("dl", "", ...facts.flatMap((fact) => [element("dt", "", fact.label), element("dd", "", spans(fact.text))]));

/** @param {Labelled} file */
function listing({ text, diff }) {
  if (!diff) return element("pre", "", spans(text));
  const pre = element("pre", "diff");
  let line = null;
  for (const span of text) {
    line ??= pre.appendChild(element("span", { "+": "added", "-": "removed" }[span.text[0]] ?? ""));
    line.append(drawSpan(span));
    if (span.text.endsWith("\n")) line = null;
  }
  return pre;
}

/** @param {View} view */
function article(view) {
  const subject = view.subject.length ? [element("pre", view.leads ? "subject leads" : "subject", spans(view.subject))] : [];
  return element("article", view.danger ? "dangerous" : "",
    ...(view.danger ? [element("p", "danger", view.danger)] : []),
    ...(view.leads ? subject : []),
    element("h1", "", spans(view.question)),
    ...view.warnings.map((warning) => element("p", "warning", spans(warning))),
    list(view.notes),
    ...(view.leads ? [] : subject),
    ...(view.excerpts ?? []).map((d) => element("figure", "", element("figcaption", "", d.label), listing(d))),
    list(view.facts),
    ...(view.claims?.length ? [element("blockquote", "claims", element("p", "", "The agent claims:"), list(view.claims))] : []),
    ...view.documents.map((d) => element("details", "", element("summary", "", `Details: ${d.label}`), listing(d))),
  );
}

/**
 * @param {number} most
 * @param {Answers} answers
 * @param {string} value
 */
function noteField(most, answers, value) {
  const input = element("input", "");
  Object.assign(input, { name: "note", value, maxLength: most, autocomplete: "off", oninput: () => answers.note(input.value) });
  const label = element("label", "", "The agent reads this if you deny", input);
  return Object.assign(element("details", "note", element("summary", "", "Add a note"), label), { open: value !== "" });
}

/**
 * Shows the request. The button for a pass signs nothing: it opens a second prompt.
 * @param {View} view
 * @param {string} hint
 * @param {Answers} answers
 * @param {string} typedNote
 */
export function showRequest(view, hint, answers, typedNote) {
  const note = view.maxNote ? [noteField(view.maxNote, answers, typedNote)] : [];
  const { pass } = view;
  /** @param {boolean} atPass */
  const show = (atPass) => {
    /** @type {Record<string, () => Promise<void>>} */
    const actions = { Deny: answers.deny, Allow: atPass ? answers.pass : answers.allow };
    if (pass) actions[atPass ? "Back" : pass.button] = async () => turn(!atPass);
    const buttons = controls(hint, actions, "Allow");
    byId("main").replaceChildren(article(pass && atPass ? pass.request : view), ...note, buttons);
    return /** @type {HTMLFieldSetElement} */ (buttons.firstChild);
  };
  /** @param {boolean} atPass */
  const turn = (atPass) => {
    const row = show(atPass);
    scrollTo(0, 0);
    row.disabled = true;
    setTimeout(() => (row.disabled = false), settleTime);
  };
  show(false);
}
