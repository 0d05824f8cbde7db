// Stall causes, utilisation, and the profile's tables.

const FIRST_ROWS = 12;

function breakdownPanels() {
  const { total, utilisation } = run.profile;
  const causes = Object.entries(total.causes).map(([cause, cycles]) => [cause, cycles / total.cycles]).filter(([, share]) => share >= 0.001);
  const parts = Object.entries(utilisation).sort((a, b) => b[1] - a[1]).map(([part, share]) => [part, "var(--accent)", share]);
  return make("div.halves",
    panel("stalls", "Stall causes", faint(`${run.about ? "Estimated share" : "Share"} of running warps' cycles`), causeMeters(causes)),
    panel("utilisation", "Utilisation", faint(`${run.about ? "Estimated share" : "Share"} of each part's peak`), meters(parts, 1)));
}

/**
 * A row opens to show its causes and what `more` gives for its entry. `label` is what it is called in the column
 * `title`, and `last` has the table's own columns, as [heading, cell selector, content of an entry].
 */
function profileTable(entries, { title, label, last, more, opened }) {
  const most = Math.max(...entries.map((entry) => entry.cycles));
  const counted = (heading, name) => [heading, "td.number", (entry) => entry[name] > 0 && run.about + count(entry[name])];
  const columns = [
    ["Share", "td.number", (entry) => run.about + percent(entry.cycles / run.profile.total.cycles, 1)],
    ["Cycles by cause", "td.wide", (entry) => causeBar(entry, most)],
    counted("Issued", "instructions"),
    ["Lanes", "td.number", (entry) => run.about + entry.active_lanes.toFixed(1)],
    counted("Conflicts", "bank_conflicts"),
    counted(`${run.profile.dataCache} misses`, "cache_misses"),
    counted("Spills", "spills"),
    ...last,
  ].filter(([, , content]) => entries.some(content));
  const bodies = entries.map((entry) => {
    const opener = make("button.opener", label(entry)), detail = marked(make("td"), { colspan: columns.length + 1 });
    const row = make("tr.entry", make("td.name", opener), columns.map(([heading, selector, content]) => marked(make(selector, content(entry)), { "data-label": heading })));
    const below = make("tr.detail", detail);
    const show = (isOpen) => {
      marked(opener, { "aria-expanded": isOpen });
      below.hidden = !isOpen;
      if (isOpen) refill(detail, make("div.readout.pair", causeMeters(mainCauses(Object.entries(entry.causes))), more(entry)));
    };
    row.addEventListener("click", () => show(below.hidden));
    show(entry === opened);
    return make("tbody", row, below);
  });
  const heading = make("tr", make("th", title), columns.map(([name, selector]) => make(selector === "td.number" ? "th.number" : "th", name)));
  return make("table", make("thead", heading), bodies);
}

function linesOfStage(stage) {
  const row = (entry) => [make("span", run.about + percent(entry.cycles / stage.cycles)), entry.file ? sourceLink(placeOf(entry)) : make("span", entry.name), make("code", entry.text)];
  return make("div", make("h3", "Its hot lines"), make("div.hot", stage.lines.map(row)));
}

function stagesPanel() {
  const { stages } = run.profile;
  if (!stageNames.length) return panel("stages", "Stages", faint("None: mark them with SIMT_STAGE_START(name) and SIMT_STAGE_END(name)."));
  const depth = (entry) => entry.name.split("/").length - 1;
  const label = (entry) => styled(make("span", swatch(stageColour(innermost(entry))), innermost(entry)), { marginLeft: `${16 * depth(entry)}px` });
  const busiest = (entry) => Object.entries(entry.utilisation).sort((a, b) => b[1] - a[1]).slice(0, 2)
    .map(([part, share]) => `${part} ${run.about}${percent(share)}`).join(", ");
  const inside = (entry) => stages.filter((each) => each.name.startsWith(`${entry.name}/`) && depth(each) === depth(entry) + 1);
  const own = (entry) => entry.cycles - sum(inside(entry).map((each) => each.cycles));
  return panel("stages", "Stages", faint("Each includes those inside it. Open one for its causes and hot lines."), profileTable(stages, {
    title: "Stage", label, more: linesOfStage,
    last: [["Elapsed", "td.number", (entry) => run.about + count(entry.elapsed)], ["Busiest units", "td", busiest]],
    opened: stages.reduce((most, entry) => (own(entry) > own(most) ? entry : most)),
  }));
}

function hotPanel() {
  const { lines, instructions, hotEntries } = run.profile;
  const shared = { label: (entry) => make("span.mono", entry.name), more: (entry) => excerpt(placeOf(entry), 2) };
  const text = (heading) => [heading, "td.text", (entry) => entry.text && make("code", entry.text)];
  const views = [
    [lines.slice(0, hotEntries), { ...shared, title: "Line", last: [text("Source")] }],
    [instructions, { ...shared, title: "PC", last: [["Line", "td.mono", (entry) => entry.file && placeText(placeOf(entry))], text("Instruction")] }],
  ];
  const body = make("div");
  const show = (index) => {
    const [entries, options] = views[index], table = profileTable(entries, options), rest = [...table.tBodies].slice(FIRST_ROWS);
    const fold = (isFolded) => {
      for (const each of rest) each.hidden = isFolded;
      more.textContent = `Show the top ${isFolded ? entries.length : FIRST_ROWS}`;
    };
    const more = button("button.link.more", "", () => fold(!rest[0].hidden));
    fold(true);
    refill(body, table, rest.length && more);
  };
  const hasLines = lines.some((entry) => entry.file);
  const note = !hasLines && faint("The program has no line table: compile it with -g.");
  return panel("hot", "Hot lines", [note, choices(["Lines", "Instructions"], hasLines ? 0 : 1, show)], body);
}
