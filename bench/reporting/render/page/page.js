"use strict";

function sortBy(header) {
  const numeric = header.classList.contains("number");
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  for (const each of header.parentNode.children) each.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const sign = descending ? -1 : 1;
  const compare = (a, b) => {
    if (!numeric) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const [x, y] = [parseFloat(a.dataset.value), parseFloat(b.dataset.value)];
    // A cell without a number goes last, either way.
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  };
  const body = header.closest("table").tBodies[0];
  const column = header.cellIndex;
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
}

function draw(parent, tag, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function tick(value) {
  const size = Math.abs(value);
  if (size && (size < 1e-3 || size >= 1e12)) return value.toExponential(1);
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

function chart(parent, name, trials, chosen) {
  const lines = trials.map(({ seed, steps, curves }) => ({
    seed,
    points: (curves[name] ?? "").split(",").map((text, i) => [steps[i], parseFloat(text)])
      .filter(([, value]) => isFinite(value)),
  }));
  const values = lines.flatMap((line) => line.points.map(([, value]) => value));
  if (!values.length) return;
  let [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  if (low === high) [low, high] = [low - 1, high + 1];
  const end = Math.max(1, ...trials.map(({ steps }) => steps.at(-1)));
  const x = (step) => 48 + (196 * step) / end;
  const y = (value) => 140 - (114 * (value - low)) / (high - low);

  const svg = draw(parent, "svg", { viewBox: "0 0 260 160", role: "img", "aria-label": name });
  draw(svg, "text", { class: "name", x: 48, y: 14 }, name);
  for (const part of [0, 0.5, 1]) {
    const level = low + part * (high - low);
    draw(svg, "line", { x1: x(0), x2: x(end), y1: y(level), y2: y(level) });
    draw(svg, "text", { x: 43, y: y(level) + 3, "text-anchor": "end" }, tick(level));
    draw(svg, "text", { x: x(part * end), y: 155, "text-anchor": "middle" }, tick(part * end));
  }
  for (const { seed, points } of lines.filter((line) => line.points.length)) {
    const d = `M${points.map(([step, value]) => `${x(step)},${y(value)}`).join("L")}h0`;
    const path = draw(svg, "path", { d, class: chosen === `seed ${seed}` ? "chosen" : "" });
    draw(path, "title", {}, `seed ${seed}`);
  }
}

function explore(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const [task, algo, seed] = root.querySelectorAll("select");
  const charts = root.querySelector(".charts");
  const offer = (select, names) => {
    const kept = select.value;
    select.replaceChildren(...names.map((name) => new Option(name, name, false, name === kept)));
  };
  const show = () => {
    offer(algo, Object.keys(data[task.value]));
    const trials = data[task.value][algo.value];
    offer(seed, ["none", ...trials.map((trial) => `seed ${trial.seed}`)]);
    charts.replaceChildren();
    for (const name of new Set(trials.flatMap((trial) => Object.keys(trial.curves)))) {
      chart(charts, name, trials, seed.value);
    }
  };
  offer(task, Object.keys(data));
  root.addEventListener("change", show);
  show();
}

for (const header of document.querySelectorAll("th")) header.onclick = () => sortBy(header);
for (const image of document.images) image.onclick = () => image.classList.toggle("enlarged");
document.querySelectorAll("#trials").forEach(explore);
