// How numbers, times and keys are written.

import { el } from "./dom.js";

export const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);

export const whole = (n) => n.toLocaleString("en");

// limitText groups the digits of a limit's amount and burst, as in "1,000,000 per month".
export const limitText = (text) => visible(text).replace(/(^|burst )(\d+)/g, (_, before, digits) => before + whole(Number(digits)));

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const short = (n) => compact.format(n);

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  const scaled = n / 1024 ** power;
  return `${scaled < 1000 ? threeDigits.format(scaled) : Math.round(scaled)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.round(minutes / 6) / 10} h`;
}

// Times are in the browser's zone, and name it. Today's leave out the date.
const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short" };
const today = new Intl.DateTimeFormat(undefined, clock);
const otherDay = new Intl.DateTimeFormat(undefined, { ...clock, year: "numeric", month: "short", day: "numeric" });
export function time(when) {
  const date = new Date(when);
  return (date.toDateString() === new Date().toDateString() ? today : otherDay).format(date);
}

export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

// visible spells out control, direction and other unseen characters, and every
// kind of space but the usual one.
export const visible = (text) => text.replace(/(?! )[\p{C}\p{Z}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

// keyText shows a key exactly. Each space is marked, and is still a space when copied.
export const keyText = (key) =>
  el(
    "span",
    "key",
    visible(key)
      .split(/( )/)
      .map((part) => (part === " " ? el("span", "space", part) : part)),
  );

// An abridged key keeps this many characters at each end, and where it differs.
const kept = 10;

// abridge shortens a long key so that it can still be told from the others.
export function abridge(key, others) {
  const chars = [...key];
  if (chars.length <= 3 * kept) return key;
  const alike = Math.max(0, ...others.filter((other) => other !== key).map((other) => commonPrefix(chars, [...other])));
  const shown = (i) => i < kept || i >= chars.length - kept || (i >= alike - 2 && i < alike - 2 + kept);
  return chars.map((c, i) => (shown(i) ? c : shown(i - 1) ? "…" : "")).join("");
}

function commonPrefix(a, b) {
  const differs = a.findIndex((c, i) => c !== b[i]);
  return differs < 0 ? a.length : differs;
}
