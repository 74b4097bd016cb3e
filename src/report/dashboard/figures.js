// Numbers and dates as the comment and the terminal write them.

const LARGE = ["", "k", "M", "G", "T", "P", "E"];
const SMALL = ["", "m", "µ", "n", "p"];
const PREFIXED = new Set(["s", "B", "B/s", "bit/s", "flop/s"]);

export function quantity(value, unit, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  const thousands = rounded === 0 ? 0 : Math.floor(Math.log10(Math.abs(rounded)) / 3);
  const [least, most] = unit === "s" ? [1 - SMALL.length, 0] : [0, LARGE.length - 1];
  const power = Math.min(Math.max(thousands, least), most);
  const prefix = power < 0 ? SMALL[-power] : LARGE[power];
  const scaled = rounded / 1000 ** power;
  const number = scaled === 0 ? "0" : Math.abs(scaled) >= 1000 ? scaled.toFixed(0) : scaled.toPrecision(digits);
  // A prefix on a unit that we do not know could change its meaning, so it goes on the number.
  return (PREFIXED.has(unit) ? `${number} ${prefix}${unit}` : `${number}${prefix} ${unit}`).trim();
}

/** A round value on an axis: no trailing zeros, and no unit unless its prefix needs one. */
export function tick(value, unit) {
  return quantity(value, PREFIXED.has(unit) ? unit : "", 6).replace(/(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)/, "$1");
}

const DAYS = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });

export function day(time) {
  return DAYS.format(time);
}

export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
