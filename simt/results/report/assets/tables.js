// Stall causes, utilisation, and the profile's tables.

const FIRST_ROWS = 12;

const bar = (parts) => make("div.bar", parts.map(([colour, share]) => styled(make("i"), { background: colour, width: percent(share, 2) })));

function meters(rows, fullScale) {
  return make("div.meters", rows.map(([name, colour, share]) => [make("span", name), bar([[colour, share / fullScale]]), make("span", percent(share, 1))]));
}

function breakdownPanels() {
  const { total, utilisation, meanings } = run.profile;
  const causes = Object.entries(total.causes).filter(([, cycles]) => cycles >= total.cycles / 1000)
    .map(([cause, cycles]) => [[cause, " ", make("span.faint", meanings[cause])], causeColour(cause), cycles / total.cycles]);
  const parts = Object.entries(utilisation).sort((a, b) => b[1] - a[1]).map(([part, share]) => [part, "var(--accent)", share]);
  return make("div.halves",
    panel("stalls", "Stall causes", make("span.faint", "Share of running warps' cycles"), meters(causes, causes[0]?.[2])),
    panel("utilisation", "Utilisation", make("span.faint", "Share of each part's peak"), meters(parts, 1)));
}

/** `first` and `last` are columns of a table's own, as [heading, cell selector, content of an entry]. */
function profileTable(entries, first, last) {
  const most = Math.max(...entries.map((entry) => entry.cycles));
  const causeBar = (entry) => {
    const pairs = Object.entries(entry.causes).sort((a, b) => causeRank(a[0]) - causeRank(b[0]));
    const parts = pairs.map(([cause, cycles]) => [causeColour(cause), cycles / most]);
    return onHover(bar(parts), () => [`${count(entry.cycles)} warp cycles`, ...causeLines(pairs)]);
  };
  const columns = [
    ...first,
    ["Share", "td.number", (entry) => percent(entry.cycles / run.profile.total.cycles, 1)],
    ["Cycles by cause", "td", causeBar],
    ["Issued", "td.number", (entry) => count(entry.instructions)],
    ["Lanes", "td.number", (entry) => entry.active_lanes.toFixed(1)],
    ["Conflicts", "td.number", (entry) => entry.bank_conflicts > 0 && count(entry.bank_conflicts)],
    [`${run.profile.dataCache} misses`, "td.number", (entry) => entry.cache_misses > 0 && count(entry.cache_misses)],
    ["Spills", "td.number", (entry) => entry.spills > 0 && count(entry.spills)],
    ...last,
  ];
  const heading = make("tr", columns.map(([title, selector]) => make(selector === "td.number" ? "th.number" : "th", title)));
  const rows = entries.map((entry) => make("tr", columns.map(([, selector, content]) => {
    const cell = make(selector, content(entry));
    return selector === "td.mono" ? Object.assign(cell, { title: cell.textContent }) : cell;
  })));
  return make("div.scroll", make("table", heading, rows));
}

function stagesPanel() {
  const { stages } = run.profile;
  if (!stageNames.length) {
    return panel("stages", "Stages", make("span.faint", "None: mark them with SIMT_STAGE_START(name) and SIMT_STAGE_END(name)."));
  }
  const label = (entry) => {
    const path = entry.name.split("/");
    return styled(make("span", swatch(stageColour(path.at(-1))), path.at(-1)), { marginLeft: `${16 * (path.length - 1)}px` });
  };
  const busiest = (entry) => Object.entries(entry.utilisation).sort((a, b) => b[1] - a[1]).slice(0, 2)
    .map(([part, share]) => `${part} ${percent(share)}`).join(", ");
  const last = [["Elapsed", "td.number", (entry) => count(entry.elapsed)], ["Busiest units", "td", busiest]];
  return panel("stages", "Stages", make("span.faint", "Each includes those inside it"), profileTable(stages, [["Stage", "td", label]], last));
}

function hotPanel() {
  const { lines, instructions } = run.profile;
  const place = (entry) => entry.file && `${entry.file.split(/[\\/]/).at(-1)}:${entry.line}`;
  const name = (entry) => entry.name, text = (entry) => entry.text;
  const views = [
    [lines, [["Line", "td.mono", name]], lines.some(text) ? [["Source", "td.mono", text]] : []],
    [instructions, [["PC", "td.mono", name], ["Instruction", "td.mono", text]], [["Line", "td.mono", place]]],
  ];
  const body = make("div");
  const show = (index, rows = FIRST_ROWS) => {
    const [entries, first, last] = views[index];
    const more = make("button.more", `Show the top ${entries.length}`);
    more.hidden = entries.length <= rows;
    more.addEventListener("click", () => show(index, entries.length));
    body.replaceChildren(profileTable(entries.slice(0, rows), first, last), more);
  };
  const hasLines = lines.some((entry) => entry.file);
  const note = !hasLines && make("span.faint", "The program has no line table: compile it with -g.");
  return panel("hot", "Hot lines", [note, choices("div.choices", ["Lines", "Instructions"], hasLines ? 0 : 1, show)], body);
}
