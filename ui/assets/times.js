import { all, inputs, setText } from "./dom.js";

const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const short = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
export const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });

let skew = 0;

/**
 * Goes by the service's time from now on, in case the browser's clock is wrong.
 * @param {Document} page
 */
export function setClock(page) {
  skew = Number(all("main", page)[0].dataset.now) - Date.now();
}

/**
 * Rounds to the largest unit of which there are about two, so that it is never far off.
 * @param {Date} date
 */
function ago(date) {
  const seconds = (date.getTime() - Date.now() - skew) / 1000;
  /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= 1.9 * length) ?? ["second", 1];
  return Math.abs(seconds) < 2 ? "just now" : relative.format(Math.round(seconds / length), unit);
}

/** @param {Document} page */
export function showTimes(page) {
  for (const time of all("time", page)) {
    const date = new Date(time.getAttribute("datetime") ?? "");
    const style = time.dataset.style ?? "";
    time.title ||= full.format(date);
    setText(time, style === "ago" ? ago(date) : ({ short, clock }[style]?.format(date) ?? time.title));
  }
  for (const bar of all("title[data-from]", page)) {
    setText(bar, `${bar.dataset.count} from ${short.format(new Date(bar.dataset.from ?? ""))}`);
  }
}

const zone = ` [${full.resolvedOptions().timeZone}]`;

/**
 * Gives a typed time the viewer's zone. The service reads it, and goes by an offset if one was typed.
 * @param {string} typed
 */
export const withZone = (typed) => (/^[^[]*(:|\d{4}|\.\d\d\s*$)[^[]*$/.test(typed) ? typed.trim() + zone : typed);

export function hideOwnZone() {
  for (const input of inputs("[data-time]")) input.value = input.value.replace(zone, "");
}
