// Keeps the page true, or says that it may not be.

import { all, patch, request, setText } from "./dom.js";
import { selecting, showSelection } from "./selection.js";
import { clock, setClock, showTimes } from "./times.js";

// After this many milliseconds without an answer, the page counts as not updating.
const patience = 3000;

const [main] = all("main");
let paused = false;
let updated = Date.now();
let tried = updated;
let loading = false;
let failure = "";

const interval = () => 1000 * Number(main.dataset.live);
const interacting = () => selecting() || all(":popover-open, [aria-busy]").length > 0 || !getSelection()?.isCollapsed;

export function showLive() {
  const [button] = all("#live");
  const [banner] = all("#stale");
  const why = failure || (loading && Date.now() - tried > patience ? "The service does not answer." : "");
  button.hidden = interval() === 0;
  setText(button, why ? "Not updating" : paused || interacting() ? "Paused" : "Live");
  button.classList.toggle("still", button.textContent === "Paused");
  button.classList.toggle("stale", why !== "");
  button.title = `Updated on ${clock.format(updated)}`;
  banner.hidden = why === "";
  setText(banner, why && `This page shows how things stood on ${clock.format(updated)}. ${why}`);
}

export function togglePause() {
  paused = !paused;
}

/** @param {Document} page */
function show(page) {
  const focused = document.activeElement;
  const refusal = document.getElementById("refusal");
  setClock(page);
  showTimes(page);
  patch(main, all("main", page)[0]);
  document.title = page.title;
  updated = Date.now();
  if (refusal && !refusal.isConnected) all("#notices")[0].append(refusal);
  if (focused && !focused.isConnected) document.getElementById(focused.getAttribute("id") ?? "")?.focus({ preventScroll: true });
  showSelection();
}

/** @param {boolean} [always] also while the operator is selecting */
export async function refresh(always) {
  loading = true;
  tried = Date.now();
  try {
    const { response, page } = await request(location.href, 30);
    failure = response.ok ? "" : (all("#refusal, [role=alert]", page)[0]?.textContent?.trim() ?? "The service does not answer.");
    if (response.ok && (always || !(interacting() || main.matches(":active")))) show(page);
  } catch {
    failure = "The service does not answer.";
  }
  loading = false;
  tried = Date.now();
  showLive();
}

export function tick() {
  if (document.hidden) return;
  if (interval() > 0 && Date.now() - tried >= interval() && !loading && !paused && !interacting()) void refresh();
  if (getSelection()?.isCollapsed) showTimes(document);
  showLive();
}
