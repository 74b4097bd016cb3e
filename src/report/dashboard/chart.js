// One series as an SVG chart.

const MARGIN = { top: 20, right: 6, bottom: 22 };
/** The least share of its level that a chart's height stands for, so that noise looks flat. */
const LEAST_RANGE = 0.1;

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

/** Two standard deviations either way. */
function band({ value, noise }) {
  return [-2, 2].map((deviations) => value * Math.exp(deviations * (noise ?? 0))).sort((a, b) => a - b);
}

/** The range to show for `values`, and a few round numbers in it. */
function axis(values) {
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const middle = (least + most) / 2;
  const range = Math.max(most - least, Math.abs(middle) * LEAST_RANGE) * 1.1 || 1;
  const [low, high] = [Math.max(middle - range / 2, least < 0 ? -Infinity : 0), middle + range / 2];
  const power = 10 ** Math.floor(Math.log10(range / 5.5));
  const pitch = power * [1, 2, 5, 10].find((multiple) => power * multiple >= range / 5.5);
  const first = Math.ceil(low / pitch);
  const ticks = Array.from({ length: Math.floor(high / pitch) - first + 1 }, (_, index) => (first + index) * pitch);
  return { low, high, ticks };
}

/** Draws the values from index `first` on. `mark` highlights one, and `at` finds the one nearest to a pixel. */
export function chart(series, first, width, height) {
  const last = series.values.length - 1;
  const values = series.values.slice(first);
  const levels = series.levels.filter((level) => level.end > first);
  const { low, high, ticks } = axis(values.concat(levels.flatMap(band)));
  const labels = ticks.map((value) => tick(value, series.unit));
  const left = 10 + 6.6 * Math.max(...labels.map((label) => label.length), 1);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const pitch = (right - left) / values.length;
  const x = (index) => left + (index - first + 0.5) * pitch;
  const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - MARGIN.top);
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true });
  const rule = (name, x1, x2, value) => shape("line", { class: name, x1, x2, y1: y(value), y2: y(value) });
  const text = (label, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, label);

  ticks.forEach((value, index) => {
    svg.append(rule("grid", left, right, value), text(labels[index], left - 8, y(value) + 4, "end"));
  });
  const dateAt = (index) => day(series.run(index).time);
  svg.append(text(dateAt(last), right, height - 4, "end"));
  if (dateAt(first) !== dateAt(last)) svg.append(text(dateAt(first), left, height - 4, "start"));

  // From the newest back, so that where labels would collide the newer one stays.
  let room = Infinity;
  for (const level of levels.toReversed()) {
    const [from, to] = [x(Math.max(level.start, first) - 0.5), x(level.end - 0.5)];
    const [under, over] = band(level).map(y);
    svg.append(shape("rect", { class: "band", x: from, y: over, width: to - from, height: under - over }));
    svg.append(rule("level", from, to, level.value));
    if (level.start <= first) continue;
    const line = shape("line", { x1: from, x2: from, y1: MARGIN.top - 3, y2: bottom });
    const step = shape("g", { class: `step ${level.verdict ?? "changed"}` }, line);
    const centre = Math.min(from, right - 20);
    if (centre < room) {
      step.append(text(level.change, centre, MARGIN.top - 8, "middle"));
      room = centre - 54;
    }
    svg.append(step);
  }

  const points = values.map((value, index) => `${x(first + index).toFixed(1)} ${y(value).toFixed(1)}`);
  svg.append(shape("path", { class: "line", d: `M${points.join("L")}` }));
  if (pitch > 10) svg.append(shape("path", { class: "line dots", d: `M${points.join("h0M")}h0` }));
  const cursor = svg.appendChild(shape("circle", { class: "cursor", r: 5 }));
  return {
    svg,
    at: (pixel) => first + Math.floor((pixel - left) / pitch),
    mark(index) {
      cursor.setAttribute("cx", x(index));
      cursor.setAttribute("cy", y(series.values[index]));
    },
  };
}
