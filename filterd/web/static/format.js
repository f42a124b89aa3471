// Numbers and times, as people read them.

const number = (value, options) => value.toLocaleString("en", options);

export const sum = (values) => Object.values(values).reduce((total, value) => total + value, 0);
export const probabilityOf = (logOdds) => 1 / (1 + Math.exp(-logOdds));
export const logOddsOf = (probability) => Math.log(probability / (1 - probability));

export const count = (value) => number(value, { maximumFractionDigits: 0 });
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const decimal = (value) => number(value, { maximumFractionDigits: value < 10 ? 2 : 0 });

export const signed = (value, digits = 2) =>
  `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;

export const share = (part, whole) =>
  whole ? number(part / whole, { style: "percent", maximumSignificantDigits: 2 }) : "–";

/** A probability is never shown as certain. */
export function chance(probability) {
  if (probability > 0.999) return ">99.9%";
  if (probability < 0.001) return "<0.1%";
  return number(probability, { style: "percent", maximumFractionDigits: 1 });
}

export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  const value = number(bytes / 1024 ** power, { maximumSignificantDigits: 3 });
  return `${value} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export const days = (first, last) =>
  new Intl.DateTimeFormat(undefined, { dateStyle: "medium" })
    .formatRange(first * 1000, last * 1000);

export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, {
    dateStyle: "medium", timeStyle: "short", hourCycle: "h23",
  });
