// The coarse timeline: what all warps spent their cycles on, then each warp's stage or main cause.

const STACK_PIXELS = 84;
const WARP_PIXELS = 5;
const WORKER_PIXELS = 16;

function timeAxis() {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(run.cycles / 8, 1)));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((size) => run.cycles / size <= 9);
  const ticks = Array.from({ length: Math.ceil((0.94 * run.cycles) / step) }, (_, index) => index * step);
  return make("div.axis", ticks.map((cycle) => styled(make("span", count(cycle)), { left: percent(cycle / run.cycles, 3) })));
}

function timelinePanel() {
  const { interval, causes, scopes, cycles, warpScopes, workers } = run.profile.timeline;
  const warps = Number(run.config.warps), trackedWarps = warpScopes[0].length;
  const allWarps = warps * run.config.cores * run.config.clusters;
  const shownCauses = causes.filter((cause) => cause !== "inactive").sort((a, b) => causeRank(a) - causeRank(b));
  const spent = (column, track) => shownCauses.map((cause) => [cause, cycles[column][track][causes.indexOf(cause)]]);
  const columnAt = (x) => Math.floor((x * run.cycles) / interval);
  const period = (column) => `cycles ${count(column * interval)} to ${count(Math.min((column + 1) * interval, run.cycles))}`;
  const stagesOf = (column, warp) => scopes[warpScopes[column][warp]];

  /** The last interval is short, so the canvas runs a little past the end of its box. */
  function track(height, pixels, paint, describe) {
    const box = plot(cycles.length, height, (fill) => cycles.forEach((_, column) => paint(fill, column)));
    box.firstChild.style.width = percent((cycles.length * interval) / run.cycles, 3);
    return onHover(styled(box, { height: `${pixels}px`, overflow: "hidden" }), (x, y) => describe(columnAt(x), y));
  }

  const stack = track(2 * STACK_PIXELS, STACK_PIXELS, (fill, column) => {
    const unit = (2 * STACK_PIXELS) / sum(cycles[column][0]);
    let top = 2 * STACK_PIXELS;
    for (const [cause, amount] of spent(column, 0)) {
      const bottom = Math.round(top);
      top -= amount * unit;
      fill(causeColour(cause), column, Math.round(top), 1, bottom - Math.round(top));
    }
  }, (column) => [period(column), ...causeLines(causes.map((cause, index) => [cause, cycles[column][0][index]]))]);

  function byStage(column, warp) {
    const stages = stagesOf(column, warp);
    return stages && stageColour(stages.at(-1));
  }

  function byCause(column, warp) {
    const [cause, amount] = spent(column, warp + 1).reduce((most, pair) => (pair[1] > most[1] ? pair : most), ["", 0]);
    return amount && causeColour(cause);
  }

  function coreTrack(core, colourOf) {
    const first = core * warps, rows = Math.min(warps, trackedWarps - first);
    return track(rows, Math.max(rows * WARP_PIXELS, 16), (fill, column) => {
      for (let row = 0; row < rows; row++) fill(colourOf(column, first + row) || "transparent", column, row);
    }, (column, y) => {
      const row = Math.floor(y * rows), stages = stagesOf(column, first + row);
      const own = causes.map((cause, index) => [cause, cycles[column][first + row + 1][index]]);
      return [`core ${core}, warp ${row}, ${period(column)}`, stages?.length && `in ${stages.join("/")}`, ...causeLines(own)];
    });
  }

  const workerTracks = workers.map(([name, shares]) => {
    const busy = (column) => Math.min(shares[column], 1);
    const colour = causeColour(name.startsWith("dma") ? "lsu_busy" : "tensor_busy");
    const paint = (fill, column) => fill(colour, column, WORKER_PIXELS * (1 - busy(column)), 1, WORKER_PIXELS);
    return [make("span", name), track(WORKER_PIXELS, WORKER_PIXELS, paint, (column) => [period(column), `${name}: ${percent(busy(column))} busy`])];
  });

  const causeKey = () => legend(shownCauses.map((cause) => [cause, causeColour(cause)]));
  const stageKey = () => legend([...stageNames, "(no stage)"].map((name) => [name, stageColour(name)]));
  const tracks = make("div.tracks");
  const views = stageNames.length ? [["Stage", byStage], ["Main cause", byCause]] : [["Main cause", byCause]];
  const picker = choices("div.choices", views.map(([label]) => label), 0, (index) => {
    const colourOf = views[index][1];
    const cores = Array.from({ length: Math.ceil(trackedWarps / warps) }, (_, core) => [make("span", `core ${core}`), coreTrack(core, colourOf)]);
    tracks.replaceChildren(
      make("span", "cycle"), timeAxis(),
      make("span", `${count(allWarps)} warps`), stack,
      make("span"), styled(causeKey(), { margin: "0 0 6px" }),
      ...workerTracks.flat(),
      ...cores.flat(),
      make("span"), colourOf === byStage ? stageKey() : make("span"),
    );
  });
  const rows = trackedWarps < allWarps ? `a row for each of the first ${trackedWarps} warps` : "a row for each warp";
  const detail = run.profile.timeline.isTraced ? "The run's folder has its trace." : "Run with --trace to see every cycle in Perfetto.";
  const note = make("span.faint", `Steps of ${count(interval)} cycles, and ${rows}. ${detail}`);
  return panel("timeline", "Timeline", [note, views.length > 1 && picker], tracks);
}
