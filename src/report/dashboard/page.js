// The page: what moved, then a chart for each metric. Users' text only ever becomes text nodes.

const MOVES_SHOWN = 6;
/** Further charts wait until they are scrolled to. */
const DRAWN_AT_ONCE = 40;

const byId = (id) => document.getElementById(id);
const site = JSON.parse(byId("data").textContent);
const controls = { filter: byId("filter"), branch: byId("branch"), span: byId("span") };
const painters = new WeakMap();
const paint = (plot) => painters.get(plot)();
const scrolling = new IntersectionObserver(
  (entries) => {
    for (const entry of entries) if (entry.isIntersecting) paint(entry.target);
  },
  { rootMargin: "600px" },
);

function make(name, className, ...children) {
  const element = document.createElement(name);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function link(url, className, ...children) {
  if (!/^(https?:\/\/|#)/.test(url ?? "")) return make("span", className, ...children);
  return Object.assign(make("a", className, ...children), { href: url });
}

const short = (run) => run.commit?.slice(0, 7) ?? "?";

function commitLink(run) {
  if (!run.commit) return make("span", "quiet", "no commit");
  return link(run.url ?? (site.url && `${site.url}/commit/${encodeURIComponent(run.commit)}`), "commit", short(run));
}

function rangeLink(from, to) {
  if (!from.commit || !to.commit || from.commit === to.commit) return commitLink(to);
  const home = to.url?.match(/^(.*)\/commit\/\w+$/)?.[1] ?? site.url;
  const range = [from.commit, to.commit].map(encodeURIComponent).join("...");
  return link(home && `${home}/compare/${range}`, "commit", `${short(from)}..${short(to)}`);
}

function badge(level) {
  const verdict = level.verdict ?? "changed";
  return make("span", `badge ${verdict}`, `${level.change} ${verdict}`);
}

/** Gives the data what the views need, and puts what gates first. */
function prepare() {
  const newest = (benchmark) => benchmark.runs.at(-1).time;
  site.benchmarks.sort((a, b) => a.title.localeCompare(b.title, "en", { numeric: true }) || newest(b) - newest(a));
  const namesakes = Map.groupBy(site.benchmarks, ({ title, branch, setup }) => JSON.stringify([title, branch, setup]));
  for (const earlier of [...namesakes.values()].flatMap((group) => group.slice(1))) {
    earlier.setup = [earlier.setup, `earlier workload ${earlier.workload.slice(0, 7)}`].filter(Boolean).join(", ");
  }
  site.benchmarks.forEach((benchmark, place) => {
    benchmark.series.sort((a, b) => b.gate - a.gate);
    benchmark.series.forEach((series, index) => {
      series.id = `chart-${place}-${index}`;
      series.benchmark = benchmark;
      series.words = `${benchmark.title} ${series.title} ${benchmark.setup}`.toLowerCase();
      series.run = (at) => benchmark.runs[series.runs?.[at] ?? at];
      series.levels.forEach((level, at) => {
        level.end = series.levels[at + 1]?.start ?? series.values.length;
      });
    });
  });
}

function firstShown(series) {
  const span = Number(controls.span.value);
  return span ? Math.max(series.values.length - span, 0) : 0;
}

/** The latest step of each series, the newest first. */
function overview(shown) {
  const when = (series) => series.run(series.levels.at(-1).start).time;
  const isWorse = (series) => series.levels.at(-1).verdict === "regressed";
  const moved = shown.filter((series) => series.levels.at(-1).start > firstShown(series));
  moved.sort((a, b) => when(b) - when(a) || isWorse(b) - isWorse(a));
  const row = (series) => {
    const [before, after] = series.levels.slice(-2);
    const figure = (level) => make("span", "figure", quantity(level.value, series.unit));
    return make(
      "li",
      "move",
      badge(after),
      link(`#${series.id}`, "subject", series.title, make("span", "quiet", ` · ${series.benchmark.title}`)),
      make("span", "", figure(before), " → ", figure(after)),
      rangeLink(series.run(after.start - 1), series.run(after.start)),
      make("span", "quiet", day(when(series))),
    );
  };
  const section = titled("What moved", `${moved.length} of ${count(shown.length, "metric")}`);
  if (!moved.length) {
    section.append(make("p", "panel quiet", "Nothing: every metric has held its level."));
    return section;
  }
  const list = section.appendChild(make("ol", "panel", ...moved.slice(0, MOVES_SHOWN).map(row)));
  if (moved.length > MOVES_SHOWN) {
    const more = section.appendChild(make("button", "more", `Show ${moved.length - MOVES_SHOWN} more`));
    more.onclick = () => {
      list.append(...moved.slice(MOVES_SHOWN).map(row));
      more.remove();
    };
  }
  return section;
}

function titled(title, detail) {
  return make("section", "", make("div", "heading", make("h2", "", title), make("span", "quiet", detail)));
}

/** The value under the pointer stays once it leaves, so that its commit can be clicked. */
function card(series) {
  const [first, last] = [firstShown(series), series.values.length - 1];
  const [value, readout, plot] = [make("span", "value"), make("p", "readout"), make("div", "plot")];
  let [drawn, drawnWidth, selected] = [null, 0, last];
  const select = (index) => {
    selected = Math.min(Math.max(index, first), last);
    const run = series.run(selected);
    const level = series.levels.findLast((level) => level.start <= selected);
    const noise = level.noise === null ? "" : `noise ±${(level.noise * 100).toFixed(1)}%`;
    value.textContent = quantity(series.values[selected], series.unit);
    value.title = `${series.values[selected]} ${series.unit}`;
    readout.replaceChildren(
      make("span", "quiet", commitLink(run), ` · ${day(run.time)}`),
      level.change && level.start === selected ? badge(level) : make("span", "quiet", noise),
    );
    drawn?.mark(selected);
  };
  painters.set(plot, () => {
    if (plot.clientWidth === drawnWidth) return;
    drawnWidth = plot.clientWidth;
    drawn = chart(series, first, drawnWidth, plot.clientHeight);
    plot.replaceChildren(drawn.svg);
    drawn.mark(selected);
  });
  plot.onpointermove = (event) => drawn && select(drawn.at(event.clientX - plot.getBoundingClientRect().left));
  plot.onpointerdown = plot.onpointermove;
  plot.onkeydown = (event) => {
    const target = { ArrowLeft: selected - 1, ArrowRight: selected + 1, Home: first, End: last }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    select(target);
  };
  Object.assign(plot, { tabIndex: 0, role: "img", ariaLabel: `${series.title}; the arrow keys move through its runs` });
  select(last);
  const direction = make("span", "quiet", series.better ? `${series.better} is better` : "");
  const top = make("div", "top", make("h3", "", make("span", "", series.title), direction), value);
  return Object.assign(make("article", "card panel", top, plot, readout), { id: series.id });
}

/** The newest run of each sweep that has a curve among its views. */
function curves(words) {
  const matches = (curve) => words.every((word) => curve.title.toLowerCase().includes(word));
  const shown = site.curves.filter((curve) => curve.branch === controls.branch.value && matches(curve));
  if (!shown.length) return [];
  const picture = (curve) => Object.assign(make("img", "panel"), { src: curve.url, alt: curve.title });
  const section = titled("Curves", "the newest run of each benchmark, and its base");
  section.append(make("div", "curves", ...shown.map(picture)));
  return [section];
}

function render() {
  const words = controls.filter.value.toLowerCase().split(/\s+/);
  const benchmarks = site.benchmarks.filter((benchmark) => benchmark.branch === controls.branch.value);
  const all = benchmarks.flatMap((benchmark) => benchmark.series);
  const shown = all.filter((series) => words.every((word) => series.words.includes(word)));
  const sections = [...Map.groupBy(shown, (series) => series.benchmark)].map(([benchmark, series]) => {
    const section = titled(benchmark.title, [benchmark.setup, count(benchmark.runs.length, "run")].filter(Boolean).join(" · "));
    section.append(make("div", "cards", ...series.map(card)));
    return section;
  });
  const nothing = all.length ? "No metric matches the filter." : "No run has been recorded yet.";
  byId("content").replaceChildren(shown.length ? overview(shown) : titled(nothing, ""), ...curves(words), ...sections);

  const latest = benchmarks.reduce((time, benchmark) => Math.max(time, benchmark.runs.at(-1).time), 0);
  const totals = `${count(benchmarks.length, "benchmark")} on ${controls.branch.value}, up to ${day(latest)}`;
  byId("totals").textContent = all.length ? totals : "";
  paintAll();
}

function paintAll() {
  scrolling.disconnect();
  document.querySelectorAll(".plot").forEach((plot, index) => {
    if (index < DRAWN_AT_ONCE) paint(plot);
    else scrolling.observe(plot);
  });
}

/** The controls live in the address, so that a view can be shared. */
function connectControls() {
  const branches = [...Map.groupBy(site.benchmarks, (benchmark) => benchmark.branch)];
  const runs = ([, benchmarks]) => benchmarks.reduce((sum, benchmark) => sum + benchmark.runs.length, 0);
  controls.branch.append(...branches.sort((a, b) => runs(b) - runs(a)).map(([name]) => new Option(name, name)));
  controls.branch.hidden = branches.length < 2;
  const query = new URLSearchParams(location.search);
  for (const [name, control] of Object.entries(controls)) {
    control.value = query.get(name) ?? control.value;
    if (control.selectedIndex === -1) control.selectedIndex = 0;
    control.oninput = () => {
      query.set(name, control.value);
      render();
      history.replaceState(null, "", `?${query}`);
    };
  }
  byId("theme").onclick = () => {
    const { dataset } = document.documentElement;
    const theme = dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    dataset.theme = theme === "dark" ? "light" : "dark";
  };
}

document.title = `${site.name} benchmarks`;
byId("name").replaceChildren(link(site.url, "", site.name), make("span", "quiet", " benchmarks"));
prepare();
connectControls();
render();
addEventListener("resize", paintAll);
