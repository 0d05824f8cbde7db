// The roofline: operations a cycle against operations a byte, under this machine's ceilings.

const MEMORY_COLOURS = ["var(--accent)", "var(--second)"];
const CHART_HEIGHT = 300, MARGIN = { left: 52, right: 10, top: 10, bottom: 38 };

function shape(tag, attributes, ...children) {
  return marked(refill(document.createElementNS("http://www.w3.org/2000/svg", tag), children), attributes);
}

const amountText = (number) => (number >= 1000 ? count(Math.round(number)) : rounded(number, 3));

/** From the values' powers of ten to the pixels `from` to `to`. */
function logScale(values, from, to) {
  const low = Math.floor(Math.log10(Math.min(...values) / 1.5)), high = Math.max(Math.log10(Math.max(...values) * 2), low + 1);
  const scale = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  const every = Math.ceil((44 * (high - low)) / Math.abs(to - from));
  return Object.assign(scale, { low: 10 ** low, ticks: range(Math.floor(high) - low + 1).filter((at) => at % every === 0).map((at) => 10 ** (low + at)) });
}

function rooflineChart({ rate, peak, compute }, memories, width) {
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, CHART_HEIGHT - MARGIN.bottom];
  const x = logScale(present(memories.map((each) => [each.intensity, peak / each.peak])), left, right);
  const units = compute.filter((unit) => unit.peak).sort((a, b) => b.peak - a.peak);
  const y = logScale([rate, peak, ...units.map((unit) => unit.peak)], bottom, top);
  const line = (kind, x1, y1, x2, y2, more) => shape("line", { class: kind, x1, y1, x2, y2, ...more });
  const text = (words, at, level, anchor, more) => shape("text", { x: at, y: level, "text-anchor": anchor, ...more }, words);
  const roofs = memories.map(({ title, peak: bytes, intensity, colour }) => {
    const start = Math.max(x.low, y.low / bytes), [x1, y1, x2, y2] = [x(start), y(start * bytes), x(peak / bytes), y(peak)];
    const slope = `translate(${(x1 + x2) / 2} ${(y1 + y2) / 2}) rotate(${(Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI})`;
    return [
      line("roof", x1, y1, x2, y2, { stroke: colour }),
      text(title, 0, -6, "middle", { transform: slope, fill: colour }),
      intensity && line("drop", x(intensity), y(rate), x(intensity), y(Math.min(peak, intensity * bytes)), { stroke: colour }),
      intensity && shape("circle", { cx: x(intensity), cy: y(rate), r: 5.5, fill: colour }),
    ];
  });
  let lastLevel = -Infinity;
  const unitRoofs = units.map((unit) => {
    lastLevel = Math.max(y(unit.peak) - 4, lastLevel + 12);  // so that labels never meet
    return [line("unit", left, y(unit.peak), right, y(unit.peak)), text(`${unit.title}, ${amountText(unit.peak)}`, left + 4, lastLevel, "start")];
  });
  const ridge = Math.min(...memories.map((each) => peak / each.peak));
  return shape("svg", { width, height: CHART_HEIGHT, role: "img", "aria-label": run.profile.roofline.text },
    x.ticks.map((at) => [line("grid", x(at), top, x(at), bottom), text(brief(at), x(at), bottom + 15, x(at) > right - 12 ? "end" : "middle")]),
    y.ticks.map((at) => [line("grid", left, y(at), right, y(at)), text(brief(at), left - 6, y(at) + 4, "end")]),
    text("operations a byte", (left + right) / 2, CHART_HEIGHT - 4, "middle"),
    text("operations a cycle", 0, 0, "middle", { transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` }),
    unitRoofs,
    line("roof", x(ridge), y(peak), right, y(peak), { stroke: "var(--ink)" }),
    text(`this run's mix, ${amountText(peak)}`, right - 4, y(peak) - 6, "end", { fill: "var(--ink)" }),
    roofs);
}

function rooflinePanel() {
  const { roofline } = run.profile;
  const memories = roofline.memory.map((each, index) => ({ ...each, colour: MEMORY_COLOURS[index] }));
  const drawn = memories.filter((each) => each.peak), chart = roofline.rate && roofline.peak && drawn.length && make("div.chart");
  if (chart) new ResizeObserver(() => chart.clientWidth && refill(chart, rooflineChart(roofline, drawn, chart.clientWidth))).observe(chart);
  const row = (unit) => (each) => {
    const rates = `${run.about}${amountText(each.rate)}${each.peak ? ` of ${amountText(each.peak)}` : ""} ${unit} a cycle`;
    const detail = faint(rates, each.intensity && `; ${run.about}${amountText(each.intensity)} operations a byte`);
    return [[each.title, " ", detail], each.colour ?? "var(--faint)", each.share];
  };
  const isKnown = (each) => each.rate !== null && each.share !== null;
  const rows = [...roofline.compute.filter(isKnown).map(row("operations")), ...memories.filter(isKnown).map(row("bytes"))];
  const side = make("div.stack", make("p", roofline.text), meters(rows, 1), roofline.notes.map((note) => make("p.faint", note)));
  const note = chart && faint("Each dot is this run, against the traffic of one memory");
  return panel("roofline", "Roofline", note, chart ? make("div.beside", chart, side) : side);
}
