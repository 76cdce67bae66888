// Ask before doing what cannot be undone.
import { button, byId, count, element, html } from "./dom.js";

// The second half of a double click or a double tap comes sooner than this.
const GUARD_MS = 500;
const NAMES_SHOWN = 200;
const dialog = element("confirm", HTMLDialogElement);

/** @param {{ question: string, names: string[], action: string, isDangerous?: boolean }} asked @returns {Promise<boolean>} */
export function confirmed({ question, names, action, isDangerous = true }) {
  const [yes, unlisted] = [button("confirm-yes"), names.length - NAMES_SHOWN];
  const lines = [...names.slice(0, NAMES_SHOWN), ...(unlisted > 0 ? [`and ${count(unlisted)} more`] : [])];
  byId("confirm-title").textContent = question;
  byId("confirm-names").replaceChildren(...lines.map((line) => html("li", {}, line)));
  Object.assign(yes, { textContent: action, className: isDangerous ? "primary danger" : "primary", disabled: true });
  const guard = setTimeout(() => (yes.disabled = false), GUARD_MS);
  dialog.showModal();
  return new Promise((resolve) => {
    /** @param {boolean} answer */
    const end = (answer) => {
      clearTimeout(guard);
      dialog.close();
      resolve(answer);
    };
    yes.onclick = ({ detail }) => detail <= 1 && end(true);
    button("confirm-no").onclick = ({ detail }) => detail <= 1 && end(false);
    dialog.oncancel = onpopstate = () => end(false);
  });
}
