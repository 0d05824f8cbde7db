// The verdict, the messages, and the order of the panels.

const callout = (tone, ...children) => make(`div.callout${tone && `.${tone}`}`, children);
const plural = (number, noun) => `${count(Number(number))} ${noun}${Number(number) === 1 ? "" : "s"}`;

function verdictPanel() {
  const { config, cycles } = run;
  const ending = { ok: "good", stopped: "warn", interrupted: "warn" }[run.status] ?? "bad";
  const tone = run.findingCount ? "bad" : ending;
  const status = run.status === "ok" && run.findingCount ? plural(run.findingCount, "finding") : run.status;
  const shape = ["cluster", "core", "warp", "lane"].filter((part) => part !== "cluster" || config.clusters > 1);
  const machine = `${config.name} (${shape.map((part) => plural(config[`${part}s`], part)).join(" \u00d7 ")})`;
  const params = Object.entries(run.params).map(([name, value]) => `${name}=${value} `).join("");
  const figures = [
    cycles !== null && [count(cycles), "cycles"],
    run.markedCycles !== null && [count(run.markedCycles), "marked cycles"],
    [count(run.instructions), "warp instructions"],
    cycles && [(run.instructions / cycles).toFixed(2), "instructions a cycle"],
    run.profile && [run.profile.total.active_lanes.toFixed(1), "active lanes"],
    cycles && run.usefulMacs && run.status === "ok" && [
      (run.usefulMacs / (run.markedCycles || cycles)).toFixed(2),
      `useful MACs a ${run.markedCycles ? "marked " : ""}cycle`,
    ],
  ];
  return panel("verdict", null, null,
    make("div.title", make(`span.badge.${tone}`, status), make("h1", run.kernel), make("span.faint", `${params}on ${machine}`)),
    make("div.figures", figures.filter(Boolean).map(([value, label]) => make("div", make("b", value), make("span", label)))),
    run.message && callout(ending, make("pre", run.message)),
    run.profile?.bottleneck && callout("", run.profile.bottleneck));
}

function messagesPanel(id, title, tone, messages, total) {
  const note = total > messages.length && make("span.faint", `The first ${messages.length} of ${count(total)}; run.json has them all.`);
  return total && panel(id, title, note, messages.map(([kind, message]) => callout(tone, make("b", kind), make("pre", message))));
}

function foldedPanel(id, title, text) {
  return text && panel(id, null, null, make("details", make("summary", title), make("pre", text)));
}

function cyclePanels() {
  if (run.profile) return [timelinePanel(), breakdownPanels(), stagesPanel(), hotPanel()];
  const cure = run.cycles === null ? "Run without --functional" : "Run the kernel again, without --no-profile,";
  return panel("timeline", "Timeline and profile", make("span.faint", `${cure} to get them.`));
}

document.title = `${run.kernel}: ${run.status} \u00b7 simt`;
const settings = [...Object.entries(run.program).map(([key, value]) => [`program.${key}`, value]), ...Object.entries(run.config)];
document.body.append(tip, make("main",
  verdictPanel(),
  messagesPanel("findings", "Findings", "bad", run.findings, run.findingCount),
  tilesPanel(),
  cyclePanels(),
  messagesPanel("notes", "Notes", "warn", run.notes, run.noteCount),
  foldedPanel("console", run.consoleIsCut ? "Console (the end of console.txt)" : "Console", run.console),
  foldedPanel("machine", "Program and machine", settings.map(([key, value]) => `${key} = ${value}`).join("\n"))));
