// The verdict, the messages, and the order of the panels.

const callout = (tone, ...children) => make(`div.callout${tone && `.${tone}`}`, children);
const bottleneck = () => run.profile?.bottleneck && callout("", run.profile.bottleneck);

function verdictPanel() {
  const { verdict } = run;
  const facts = [
    run.options.length && ["Run with ", make("span.mono", run.options.join(" "))],
    verdict.reference && `Compared with ${verdict.reference}`,
    verdict.notInReference.length && make("span.warn", `Not in the reference: ${verdict.notInReference.join(", ")}`),
  ];
  return panel("verdict", null, null,
    make("div.title", make(`span.badge.${verdict.tone}`, verdict.word), make("h1", run.kernel), faint(run.setting)),
    callout(verdict.tone, verdict.asserts.map((line) => make("pre", make("b", line))), make("pre", verdict.text)),
    // The line that wrote a wrong element is shown with its tile.
    verdict.word !== "mismatch" && excerpt(verdict.place),
    facts.some(Boolean) && make("div.facts", facts.filter(Boolean).map((fact) => make("p", fact))),
    make("div.figures", run.figures.map(([value, label]) => make("div", make("b", value), make("span", label)))),
    run.sampling && callout(run.about && "warn", run.sampling),
    verdict.tone === "good" && bottleneck());
}

function messagesPanel(id, title, tone, messages, total) {
  const note = total > messages.length && faint(`The first ${messages.length} of ${count(total)}; run.json has them all.`);
  const one = ({ kind, text, places }) => callout(tone, make("b", kind), make("pre", text), places.slice(0, 2).map((place) => excerpt(place, 0)));
  return total && panel(id, title, note, messages.map(one));
}

function foldedPanel(id, title, text, open = false) {
  return text && panel(id, null, null, Object.assign(make("details", make("summary", title), make("pre", text)), { open }));
}

function cyclePanels() {
  if (!run.profile) return panel("timeline", "Timeline and profile", faint(run.whyNoProfile));
  const timeline = run.about ? panel("timeline", "Timeline", faint("A sampled run has none, and its profile is an estimate.")) : timelinePanel();
  return [run.verdict.tone !== "good" && bottleneck(), timeline, breakdownPanels(), rooflinePanel(), stagesPanel(), hotPanel()];
}

document.title = `${run.verdict.word}: ${run.kernel} \u00b7 simt`;
const settings = [...Object.entries(run.program).map(([key, value]) => [`program.${key}`, value]), ...Object.entries(run.config)];
document.body.append(tip, make("main",
  verdictPanel(),
  tilesPanel(),
  messagesPanel("findings", "Findings", "bad", run.findings, run.findingCount),
  cyclePanels(),
  sourcePanel(),
  messagesPanel("notes", "Notes", "warn", run.notes, run.noteCount),
  foldedPanel("console", run.consoleIsCut ? "Console (the end of console.txt)" : "Console", run.console, run.verdict.tone === "bad"),
  foldedPanel("machine", "Program and machine", settings.map(([key, value]) => `${key} = ${value}`).join("\n"))));
