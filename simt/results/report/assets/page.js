// The verdict, the messages, and the order of the panels.

const callout = (tone, ...children) => make(`div.callout${tone && `.${tone}`}`, children);
const plural = (number, noun) => `${count(Number(number))} ${noun}${Number(number) === 1 ? "" : "s"}`;
const bottleneck = () => run.profile?.bottleneck && callout("", run.profile.bottleneck);

function verdictPanel() {
  const { config, cycles, verdict } = run;
  const shape = ["cluster", "core", "warp", "lane"].filter((part) => part !== "cluster" || config.clusters > 1);
  const machine = `${config.name} (${shape.map((part) => plural(config[`${part}s`], part)).join(" \u00d7 ")})`;
  const params = Object.entries(run.params).map(([name, value]) => `${name}=${value} `).join("");
  const figures = [
    cycles !== null && [count(cycles), "cycles"],
    run.markedCycles !== null && [count(run.markedCycles), "marked cycles"],
    [count(run.instructions), "warp instructions"],
    cycles && [(run.instructions / cycles).toFixed(2), "instructions a cycle"],
    run.profile && [run.profile.total.active_lanes.toFixed(1), "active lanes"],
    cycles && run.usefulMacs && verdict.tone === "good" && [
      (run.usefulMacs / (run.markedCycles || cycles)).toFixed(2),
      `useful MACs a ${run.markedCycles ? "marked " : ""}cycle`,
    ],
  ];
  const facts = [
    run.options.length && ["Run with ", make("span.mono", run.options.join(" "))],
    verdict.reference && `Compared with ${verdict.reference}`,
    verdict.notInReference.length && make("span.warn", `Not in the reference: ${verdict.notInReference.join(", ")}`),
  ];
  return panel("verdict", null, null,
    make("div.title", make(`span.badge.${verdict.tone}`, verdict.word), make("h1", run.kernel), make("span.faint", `${params}on ${machine}`)),
    callout(verdict.tone, make("pre", verdict.text)),
    facts.some(Boolean) && make("div.facts", facts.filter(Boolean).map((fact) => make("p", fact))),
    make("div.figures", figures.filter(Boolean).map(([value, label]) => make("div", make("b", value), make("span", label)))),
    verdict.tone === "good" && bottleneck());
}

function messagesPanel(id, title, tone, messages, total) {
  const note = total > messages.length && make("span.faint", `The first ${messages.length} of ${count(total)}; run.json has them all.`);
  return total && panel(id, title, note, messages.map(([kind, message]) => callout(tone, make("b", kind), make("pre", message))));
}

function foldedPanel(id, title, text) {
  return text && panel(id, null, null, make("details", make("summary", title), make("pre", text)));
}

function cyclePanels() {
  if (!run.profile) return panel("timeline", "Timeline and profile", make("span.faint", run.whyNoProfile));
  return [run.verdict.tone !== "good" && bottleneck(), timelinePanel(), breakdownPanels(), stagesPanel(), hotPanel()];
}

document.title = `${run.verdict.word}: ${run.kernel} \u00b7 simt`;
const settings = [...Object.entries(run.program).map(([key, value]) => [`program.${key}`, value]), ...Object.entries(run.config)];
document.body.append(tip, make("main",
  verdictPanel(),
  tilesPanel(),
  messagesPanel("findings", "Findings", "bad", run.findings, run.findingCount),
  cyclePanels(),
  messagesPanel("notes", "Notes", "warn", run.notes, run.noteCount),
  foldedPanel("console", run.consoleIsCut ? "Console (the end of console.txt)" : "Console", run.console),
  foldedPanel("machine", "Program and machine", settings.map(([key, value]) => `${key} = ${value}`).join("\n"))));
