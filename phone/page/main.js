// Everything that the page needs is in the link's fragment, which its host never sees.
import { answer } from "./answer.js";
import { pair } from "./pair.js";
import { showState } from "./view.js";

addEventListener("hashchange", () => location.reload());

const fields = new URLSearchParams(location.hash.slice(1) || (history.state?.link ?? ""));
const request = fields.get("r");
try {
  if (top !== self) showState("bad", "Open this page by itself", "It does not work inside another page.");
  else if (!("PublicKeyCredential" in window)) showState("bad", "This browser has no passkeys",
    "Open the link in Safari or Chrome, over HTTPS.");
  else if (request !== null) await answer(request);
  else if ([...fields].length) await pair(fields);
  else showState("plain", "Nothing to approve",
    "Requests open here from a notification. To begin, run “keygrant phone pair” on your computer.");
} catch (error) {
  showState("bad", "Something went wrong", /** @type {Error} */ (error).message);
}
