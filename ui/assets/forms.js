// Keeps what was typed: through a refusal, a lost connection, and a visit to another page.

import { all, inputs, request } from "./dom.js";
import { refresh } from "./live.js";

// In a form, .action would be the field of that name.
/** @param {Element} form */
const actionOf = (form) => form.getAttribute("action") ?? "";

/**
 * Posts a form once, however often it is submitted, and shows a refusal without leaving the page.
 * @param {SubmitEvent} event
 */
export async function submit(event) {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const button = event.submitter;
  if (form.getAttribute("method") !== "post" || form.matches("#edit") || button?.matches("[data-direct]")) return;
  event.preventDefault();
  if (all("[aria-busy]").length > 0) return;
  form.setAttribute("aria-busy", "true");
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  const answer = await request(button?.getAttribute("formaction") ?? actionOf(form), 120, body).catch(() => undefined);
  const next = answer?.response.headers.get("Location");
  if (next) {
    sessionStorage.removeItem(actionOf(form));
    location.assign(next);
    return;
  }
  form.removeAttribute("aria-busy");
  showRefusal(form, answer?.page.getElementById("refusal") ?? unanswered());
  if (form.matches("#list") && answer?.response.status !== 403) void refresh(true); // a part of it may have been done
}

function unanswered() {
  const textContent = "The service did not answer, so this may or may not have been done. What you typed is still here.";
  return Object.assign(document.createElement("p"), { id: "refusal", className: "banner bad", role: "alert", textContent });
}

/** @type {(form: HTMLElement, refusal: HTMLElement) => void} */
function showRefusal(form, refusal) {
  document.getElementById("refusal")?.remove();
  // A conflict names the version that it shows, which the next save replaces.
  for (const version of inputs("[name=version]", refusal)) {
    inputs("[name=version]", form)[0].value = version.value;
    version.remove();
  }
  const host = all(":popover-open")[0] ?? (form.matches("[data-fixed]") ? form : all("#notices")[0]);
  host.prepend(refusal);
}

/** @param {HTMLElement} form */
const typedFields = (form) => inputs("textarea, input:not([type=hidden])", form);

/**
 * Keeps a form's changes in this tab, with the version that they were made to.
 * @param {HTMLElement} form
 */
export function saveDraft(form) {
  const changed = [...typedFields(form).filter((field) => field.value !== field.defaultValue), ...inputs("[name=version]", form)];
  form.toggleAttribute("data-fixed", true);
  sessionStorage.setItem(actionOf(form), JSON.stringify(Object.fromEntries(changed.map((field) => [field.name, field.value]))));
}

/** @param {HTMLElement} form */
export function restoreDraft(form) {
  const draft = JSON.parse(sessionStorage.getItem(actionOf(form)) ?? "{}");
  if (!typedFields(form).some((field) => field.name in draft && draft[field.name] !== field.defaultValue)) return;
  for (const field of inputs("[name]", form)) field.value = draft[field.name] ?? field.value;
  form.toggleAttribute("data-fixed", true);
}

/** @param {HTMLElement} form */
export function discardDraft(form) {
  sessionStorage.removeItem(actionOf(form));
  location.reload();
}
