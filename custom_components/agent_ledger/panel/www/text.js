// Words, numbers and times, as the user's profile wants them.

import english from "./words/en.js";

let words = english;
let language = "en";
let dates = {};
// How far the hub's clock is ahead of this device's.
let skew = 0;

/** Load the user's language. English stands in for whatever it lacks. */
export async function useLocale(hass, languages) {
  const { locale } = hass;
  language = locale.language;
  const file = [language, language.split("-")[0]].find((one) => languages.includes(one));
  words = { ...english, ...(await import(`./words/${file ?? "en"}.js`)).default };
  dates = {
    timeZone: locale.time_zone === "server" ? hass.config.time_zone : undefined,
    hourCycle: { 12: "h12", 24: "h23" }[locale.time_format],
  };
}

export function knows(key) {
  return key in words;
}

/** Return the words for a key. A plural's form is chosen by `count`. */
export function t(key, values = {}) {
  let text = words[key];
  if (typeof text !== "string") {
    text = text[new Intl.PluralRules(language).select(values.count)] ?? text.other;
  }
  return text.replace(/\{(\w+)\}/g, (_, name) =>
    typeof values[name] === "number" ? number(values[name]) : values[name],
  );
}

export function number(value) {
  return value.toLocaleString(language);
}

/** Join names, and count those past the first few. */
export function names(all) {
  const rest = all.length > 4 ? [t("more", { count: all.length - 3 })] : all.slice(3);
  return new Intl.ListFormat(language).format([...all.slice(0, 3), ...rest]);
}

export function setHubTime(time) {
  skew = Date.parse(time) - Date.now();
}

export function hubTime() {
  return Date.now() + skew;
}

/** Write a moment, with its date unless that is today. */
export function moment(time, { seconds = false } = {}) {
  const [then, now] = [new Date(time), new Date(hubTime())];
  const write = (date, parts) => date.toLocaleString(language, { ...dates, ...parts });
  const differ = (parts) => write(then, parts) !== write(now, parts);
  return write(then, {
    ...(differ({ year: "numeric" }) && { year: "numeric" }),
    ...(differ({ dateStyle: "short" }) && { month: "short", day: "numeric" }),
    hour: "numeric",
    minute: "2-digit",
    second: seconds ? "2-digit" : undefined,
  });
}

const UNITS = { day: 86400, hour: 3600, minute: 60, second: 1 };

/** Write a length of time in its largest unit and the next. */
export function duration(seconds) {
  const write = (value, unit) =>
    value.toLocaleString(language, { style: "unit", unit, unitDisplay: "short" });
  if (seconds < 1) return write(Math.round(Math.max(seconds, 0) * 10) / 10, "second");
  let left = Math.round(seconds);
  return Object.entries(UNITS)
    .filter(([, size]) => size <= left)
    .slice(0, 2)
    .map(([unit, size]) => {
      const count = Math.floor(left / size);
      left %= size;
      return count && write(count, unit);
    })
    .filter(Boolean)
    .join(" ");
}

/** Write the time left as a timer does. */
export function timeLeft(due) {
  const left = Math.max(0, Math.ceil((Date.parse(due) - hubTime()) / 1000));
  if (left >= UNITS.day) return duration(left);
  return new Date(left * 1000)
    .toISOString()
    .slice(left < 3600 ? 14 : 11, 19)
    .replace(/^0/, "");
}
