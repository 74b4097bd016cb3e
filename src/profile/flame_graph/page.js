const ROW_PIXELS = 23;
const MIN_FRAME_PIXELS = 1;
const MIN_LABEL_PIXELS = 28;
const SECONDS = [[1, " s"], [1e-3, " ms"], [1e-6, " µs"], [1e-9, " ns"]];
const MULTIPLES = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const frames = data.frames.map(([caller, name, [base, head, ownBase, ownHead], differs], index) => ({
  name: index === 0 ? "all" : data.names[name],
  callerIndex: index === 0 ? null : caller,
  callees: [],
  base,
  head,
  own: { base: ownBase, head: ownHead },
  differs,
}));
for (const frame of frames) {
  frame.caller = frames[frame.callerIndex];
  frame.caller?.callees.push(frame);
}
// By name, so that a function keeps its place when the widths change sides.
for (const frame of frames) frame.callees.sort((one, other) => one.name.localeCompare(other.name));
const [root] = frames;
let zoomed = root;

function amount(value) {
  if (value === 0) return "0";
  const steps = data.unit === "s" ? SECONDS : MULTIPLES;
  const [scale, suffix] = steps.find(([least]) => value >= least * 0.9995) ?? steps.at(-1);
  return `${Number((value / scale).toPrecision(3))}${suffix}${data.unit === "s" ? "" : ` ${data.unit}`}`;
}

function change({ base, head }) {
  const percent = base > 0 ? ` (${head < base ? "" : "+"}${((head / base - 1) * 100).toFixed(1)}%)` : "";
  return `${amount(base)} → ${amount(head)}${percent}`;
}

function describe(frame) {
  byId("name").textContent = frame.name;
  const noise = frame.differs ? "" : ", within noise";
  byId("costs").textContent = `Inclusive ${change(frame)}${noise} · own ${change(frame.own)}`;
}

function box(frame, depth, left, width, pixels) {
  const button = document.createElement("button");
  button.type = "button";
  button.ariaLabel = frame.name;
  if (width * pixels >= MIN_LABEL_PIXELS) button.textContent = frame.name;
  else button.tabIndex = -1;
  Object.assign(button.style, { top: `${depth * ROW_PIXELS}px`, left: `${left * 100}%`, width: `${width * 100}%` });
  if (frame.differs) {
    button.className = frame.head > frame.base ? "worse" : "better";
    // What only one side has gets the full colour, and callers fade as their other work dilutes it.
    const strength = Math.abs(frame.head - frame.base) / Math.max(frame.head, frame.base);
    button.style.setProperty("--strength", `${20 + 80 * strength}%`);
  }
  button.classList.toggle("faded", !frame.name.toLowerCase().includes(byId("search").value.toLowerCase()));
  button.onpointerenter = button.onfocus = () => describe(frame);
  button.onclick = () => {
    zoomed = frame;
    draw();
    byId("graph").querySelector("[aria-current]").focus();
  };
  if (frame === zoomed) button.ariaCurrent = "true";
  return button;
}

function draw() {
  const [graph, side] = [byId("graph"), byId("side").value];
  const [boxes, pixels] = [document.createDocumentFragment(), graph.clientWidth];
  while (zoomed[side] === 0) zoomed = zoomed.caller;

  const callers = [];
  for (let frame = zoomed.caller; frame; frame = frame.caller) callers.unshift(frame);
  for (const [depth, frame] of callers.entries()) boxes.append(box(frame, depth, 0, 1, pixels));

  const queue = [[zoomed, callers.length, 0]];
  for (const [frame, depth, left] of queue) {
    boxes.append(box(frame, depth, left, frame[side] / zoomed[side], pixels));
    let next = left;
    for (const callee of frame.callees) {
      const width = callee[side] / zoomed[side];
      if (width * pixels >= MIN_FRAME_PIXELS) queue.push([callee, depth + 1, next]);
      next += width;
    }
  }
  graph.style.height = `${(queue.at(-1)[1] + 1) * ROW_PIXELS}px`;
  graph.replaceChildren(boxes);
}

document.title = byId("title").textContent = data.title;
byId("totals").textContent = `Base to head: ${change(root)}${data.scaled ? ", with the head scaled to equal work" : ""}`;
byId("search").oninput = byId("side").onchange = window.onresize = draw;
describe(root);
draw();
