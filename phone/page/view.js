// Drawing. Text only ever becomes text nodes, and the page's policy forbids any other way.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {"main" | "machine" | "clock" | "trouble"} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {"good" | "bad" | "busy" | "plain"} tone
 * @param {string} title
 * @param {(Node | string)[]} body
 */
export function showState(tone, title, ...body) {
  const mark = element("div", "mark", { good: "✓", bad: "✕", busy: "", plain: "···" }[tone]);
  mark.ariaHidden = "true";
  const parts = body.map((part) => (typeof part === "string" ? element("p", "", part) : part));
  byId("main").replaceChildren(element("section", `state ${tone}`, mark, element("h1", "", title), ...parts));
  scrollTo(0, 0);
}

/** Says which connection is lost, above whatever is on screen. @param {string} trouble "" if none is */
export function showTrouble(trouble) {
  const text = trouble && `${trouble} Nothing can be sent or received for now.`;
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text; // or a screen reader would repeat it
}

export function showDamaged() {
  showState("bad", "This link is damaged", "Part of it is missing or changed. Tap the notification, or scan the code, again.");
}

/**
 * Returns a row of buttons, the last one primary unless another is named. A failed action can be tried again.
 * @param {string} hintText
 * @param {Record<string, () => Promise<void>>} actions
 * @param {string} [primary]
 */
export function controls(hintText, actions, primary = Object.keys(actions).at(-1)) {
  const hint = element("p", "hint", hintText);
  const row = element("fieldset", "buttons");
  for (const [label, action] of Object.entries(actions)) {
    const button = element("button", label === primary ? "primary" : "", label);
    button.name = label;
    button.onclick = async () => {
      row.disabled = true;
      await action().catch((/** @type {Error} */ error) => {
        hint.className = "hint bad";
        hint.textContent = error.name === "NotAllowedError" ? "The passkey was not used, so nothing was sent. Try again." : error.message;
      });
      row.disabled = false;
    };
    row.append(button);
  }
  return element("div", "", row, hint);
}

/** @param {number} ms */
export function showTimeLeft(ms) {
  const seconds = Math.ceil(ms / 1000);
  byId("clock").textContent = seconds > 0 ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left` : "";
  byId("clock").className = seconds <= 30 ? "soon" : "";
}
