// The pages work without this script. It adds local times, selection, shortcuts and live refresh.

/** @type {(selector: string) => HTMLElement[]} */
const all = (selector) => [...document.querySelectorAll(selector)].map((e) => /** @type {HTMLElement} */ (e));
/** @type {(selector: string) => HTMLInputElement[]} */
const inputs = (selector) => /** @type {HTMLInputElement[]} */ (all(selector));

const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const short = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

/** @param {Date} date */
function ago(date) {
  const seconds = Math.trunc((date.getTime() - Date.now()) / 1000);
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
  return seconds === 0 ? "now" : relative.format(Math.trunc(seconds / length), unit);
}

function showTimes() {
  for (const time of all("time")) {
    const date = new Date(time.getAttribute("datetime") ?? "");
    time.title = full.format(date);
    time.textContent = { ago: ago(date), short: short.format(date) }[time.dataset.style ?? ""] ?? time.title;
  }
  for (const bar of all("title[data-from]")) {
    bar.textContent = `${bar.dataset.count} from ${short.format(new Date(bar.dataset.from ?? ""))}`;
  }
}

// Selection

const rowBoxes = () => inputs("#list tbody input[name=id]");
const allMatchingBox = () => inputs("#list input[name=all]")[0];
const selecting = () => rowBoxes().some((box) => box.checked) || allMatchingBox()?.checked;
let lastClicked = -1;

function showSelection() {
  const count = rowBoxes().filter((box) => box.checked).length;
  for (const label of all("#selected")) label.textContent = count && !allMatchingBox()?.checked ? `${count} selected` : "";
  for (const button of all("#list [data-needs-selection]")) button.toggleAttribute("disabled", !selecting());
  for (const page of inputs("#page")) {
    page.checked = count === rowBoxes().length;
    page.indeterminate = count > 0 && !page.checked;
  }
  showLive();
}

/** @type {(box: HTMLInputElement, range: boolean) => void} */
function select(box, range) {
  const index = rowBoxes().indexOf(box);
  const from = range && lastClicked >= 0 ? lastClicked : index;
  const affected = index < 0 ? rowBoxes() : rowBoxes().slice(Math.min(from, index), Math.max(from, index) + 1);
  for (const other of affected) other.checked = box.checked;
  if (!box.checked && allMatchingBox()) allMatchingBox().checked = false;
  lastClicked = index;
  showSelection();
}

// Live refresh

let paused = false;
let unreachable = false;
const interacting = () => selecting() || all(":popover-open").length > 0 || !getSelection()?.isCollapsed;

function showLive() {
  const [button] = all("#live");
  button.hidden = all("[data-live]").length === 0;
  button.textContent = paused || selecting() ? "Paused" : unreachable ? "Not updating" : "Live";
  button.classList.toggle("still", button.textContent !== "Live");
}

/** @param {Document} fresh */
function swapRegions(fresh) {
  const focusable = "a, button, input";
  for (const region of all("[data-live]")) {
    const next = fresh.getElementById(region.getAttribute("id") ?? ""); // in a form, .id is the field of that name
    if (!next) continue;
    const focused = document.activeElement;
    const position = focused ? [...region.querySelectorAll(focusable)].indexOf(focused) : -1;
    region.replaceWith(next);
    const counterpart = focused?.id ? document.getElementById(focused.id) : next.querySelectorAll(focusable)[position];
    if (position >= 0 && counterpart instanceof HTMLElement) counterpart.focus({ preventScroll: true });
  }
  document.title = fresh.title;
}

async function refresh() {
  if (!paused && !interacting() && !document.hidden) {
    try {
      const response = await fetch(location.href, { headers: { "X-Refresh": "1" } });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      unreachable = !response.ok;
      if (response.ok && !interacting() && all("[data-live] :active").length === 0) swapRegions(fresh);
    } catch {
      unreachable = true;
    }
  }
  update();
}

function update() {
  showTimes();
  showSelection();
  const seconds = all("[data-live]")[0]?.dataset.live;
  if (seconds) setTimeout(refresh, Number(seconds) * 1000);
}

/**
 * Fills in a part of a dialog that is slow to work out, from the page that it links to.
 * @param {HTMLElement} part
 */
async function load(part) {
  const response = await fetch(part.dataset.load ?? "", { headers: { "X-Refresh": "1" } });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(part.id);
  if (fresh) part.replaceWith(fresh);
}

for (const part of all("[popover] [data-load]")) {
  if (part.closest(":popover-open")) load(part); // it was opened before this script ran
  else part.closest("[popover]")?.addEventListener("toggle", () => load(part), { once: true });
}

// Shortcuts and buttons

/** @param {number} step */
function moveBy(step) {
  const rows = all("a.row");
  const current = rows.findIndex((row) => row.closest("tr")?.contains(document.activeElement));
  rows[Math.max(0, Math.min(rows.length - 1, current + step))]?.focus();
}

document.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const typing = target.matches("input:not([type=checkbox], [type=radio]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || localStorage.shortcuts === "off" || all(":popover-open").length) return;
  const bound = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (event.key === "j" || event.key === "k") moveBy(event.key === "j" ? 1 : -1);
  else if (event.key === "x") target.closest("tr")?.querySelector("input")?.click();
  else if (event.key === "Escape") inputs("#list :checked").forEach((box) => box.checked && box.click());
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
  if (target.id === "live") {
    paused = !paused;
    showLive();
  }
  if (target.id === "theme") {
    const dark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = dark ? "light" : "dark";
    document.documentElement.dataset.theme = localStorage.theme;
  }
});

// A time without a zone is the viewer's, and an empty filter stays out of the URL.
all("#filters")[0]?.addEventListener("formdata", ({ formData }) => {
  for (const { name, value } of inputs("[data-time]")) {
    const [, day, time] = value.trim().match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/) ?? [];
    const date = new Date(`${day}T${time ?? (name === "to" ? "23:59:59" : "00:00")}`);
    if (day && !isNaN(date.getTime())) formData.set(name, date.toISOString());
  }
  for (const name of new Set(formData.keys())) if (formData.getAll(name).join("") === "") formData.delete(name);
});

// A change removes the review and its button, so that only what was reviewed can be sent.
all("#edit")[0]?.addEventListener("input", ({ target }) => {
  if (/** @type {HTMLInputElement} */ (target).name !== "reason") all("#review")[0]?.remove();
});

for (const input of inputs("[data-time]").filter(({ value }) => /^\d{4}-.*Z$/.test(value))) {
  input.value = new Date(input.value).toLocaleString("sv"); // the one locale that writes 2026-03-01 14:30:00
}
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
inputs("#shortcuts")[0].checked = localStorage.shortcuts !== "off";
update();
