// The pages work without this script. It adds local times, selection, shortcuts and live refresh, and keeps what was typed.

import { all, inputs, request } from "./dom.js";
import { discardDraft, restoreDraft, saveDraft, submit } from "./forms.js";
import { showLive, tick, togglePause } from "./live.js";
import { select, showSelection } from "./selection.js";
import { hideOwnZone, setClock, showTimes, withZone } from "./times.js";

/**
 * Fills in a part of a dialog that is slow to work out, from the page that it links to.
 * @param {HTMLElement} part
 */
async function load(part) {
  const answer = await request(part.dataset.load ?? "", 30).catch(() => undefined);
  const fresh = answer?.page.getElementById(part.id);
  if (!fresh) return;
  fresh.dataset.load = part.dataset.load;
  part.replaceWith(fresh);
}

const loadOpenDialog = () => all(":popover-open [data-load]").forEach(load);

/** @param {number} step */
function moveBy(step) {
  const rows = all("a.row");
  const current = rows.findIndex((row) => row.closest("tr")?.contains(document.activeElement));
  rows[Math.max(0, Math.min(rows.length - 1, current + step))]?.focus();
}

function clearSelectionAndRefusal() {
  inputs("#list :checked").forEach((box) => box.checked && box.click());
  all("#notices #refusal")[0]?.remove();
}

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const typing = target.matches("input:not([type=checkbox], [type=radio]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || localStorage.shortcuts === "off" || all(":popover-open").length) return;
  const bound = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (event.key === "j" || event.key === "k") moveBy(event.key === "j" ? 1 : -1);
  else if (event.key === "x") target.closest("tr")?.querySelector("input")?.click();
  else if (event.key === "Escape") clearSelectionAndRefusal();
  else if (bound?.matches("[type=search]")) bound.focus();
  else if (bound) bound.click();
  else return;
  event.preventDefault();
});

/** @param {HTMLElement} button */
async function copy(button) {
  const source = document.getElementById(button.dataset.copy ?? "");
  if (!source) return;
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = "Copied";
  } else {
    getSelection()?.selectAllChildren(source); // over plain HTTP there is no clipboard
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", (event) => {
  const target = /** @type {HTMLInputElement} */ (event.target);
  if (target.matches("#list input[type=checkbox]")) select(target, event.shiftKey);
  if (target.matches("[data-copy]")) void copy(target);
  if (target.id === "shortcuts") localStorage.shortcuts = target.checked ? "on" : "off";
  if (target.id === "live") togglePause();
  if (target.id === "sign-out") sessionStorage.clear();
  if (target.id === "theme") {
    const dark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = dark ? "light" : "dark";
    document.documentElement.dataset.theme = localStorage.theme;
  }
  showLive();
});

// A time without a zone is the viewer's, and an empty filter stays out of the URL.
all("#filters")[0]?.addEventListener("formdata", ({ formData }) => {
  for (const { name, value } of inputs("[data-time]")) formData.set(name, withZone(value));
  for (const name of new Set(formData.keys())) if (formData.getAll(name).join("") === "") formData.delete(name);
});

// A change removes the review and its button, so that only what was reviewed can be sent.
all("#edit")[0]?.addEventListener("input", ({ target }) => {
  if (/** @type {HTMLInputElement} */ (target).name !== "reason") all("#review")[0]?.remove();
});

for (const form of all("[data-draft]")) {
  restoreDraft(form);
  form.addEventListener("input", () => saveDraft(form));
  form.addEventListener("reset", () => discardDraft(form));
}

// The second click of a double click can land on the next page, where another button has moved under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && /** @type {Element} */ (event.target).closest("button:not([type=button])")) event.preventDefault();
});
document.addEventListener("submit", submit);
document.addEventListener("toggle", loadOpenDialog, true);
document.addEventListener("selectionchange", showLive);
// The browser may bring a page back as it was left, in the middle of a submit.
addEventListener("pageshow", ({ persisted }) => persisted && all("[aria-busy]").forEach((form) => form.removeAttribute("aria-busy")));

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
inputs("#shortcuts")[0].checked = localStorage.shortcuts !== "off";
setClock(document);
showTimes(document);
hideOwnZone();
showSelection();
showLive();
loadOpenDialog(); // it may have been opened before this script ran
setInterval(tick, 500);
