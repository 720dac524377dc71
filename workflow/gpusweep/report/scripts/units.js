// Numbers as people read them, as in units.py. A missing value reads "unknown", never 0.

export const UNKNOWN = "unknown";

export const known = (value) => typeof value === "number" && !Number.isNaN(value);

const formats = [];

function fixed(value, decimals) {
  formats[decimals] ??= new Intl.NumberFormat("en-US", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
    roundingMode: "halfEven", // As Python rounds, so that 12.5% reads the same in every sentence.
  });
  return formats[decimals].format(value);
}

/** With three significant digits. */
export function significant(value) {
  if (value === 0) return "0";
  const decimals = 2 - Math.floor(Math.log10(Math.abs(value)));
  return fixed(value, Math.min(Math.max(decimals, 0), 12));
}

function scaled(value, step, names) {
  if (!known(value)) return UNKNOWN;
  let [rest, index] = [value, 0];
  while (Math.abs(rest) >= step - 0.5 && index < names.length - 1) {
    [rest, index] = [rest / step, index + 1];
  }
  return `${index === 0 && Number.isInteger(rest) ? rest : significant(rest)} ${names[index]}`;
}

const TIME_UNITS = ["ns", "µs", "ms", "s"];

export const duration = (ns) => scaled(ns, 1000, TIME_UNITS);

export const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

export function rate(perSecond, unit = "B") {
  const names = ["", ..."kMGTP"].map((prefix) => `${prefix}${unit}/s`);
  return scaled(perSecond, 1000, names);
}

export function percent(fraction) {
  if (!known(fraction)) return UNKNOWN;
  return fraction > 0 && fraction < 0.005 ? "<1%" : `${fixed(fraction * 100, 0)}%`;
}

export function number(value) {
  if (!known(value)) return UNKNOWN;
  return Number.isInteger(value) ? fixed(value, 0) : significant(value);
}

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A point in time, in the unit that suits `reach`, with the digits to tell `step` ns apart. */
export function instant(ns, step = 1, reach = ns) {
  if (!known(ns)) return UNKNOWN;
  const index = Math.min(Math.floor(Math.log10(Math.max(Math.abs(reach), 1)) / 3), 3);
  const decimals = Math.max(3 * index - Math.floor(Math.log10(step) + 1e-9), 0);
  return `${fixed(ns / 1000 ** index, decimals)} ${TIME_UNITS[index]}`;
}
