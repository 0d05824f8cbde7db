// The coarse timeline: what all warps spent their cycles on, then each warp's stage or main cause.

const STACK_PIXELS = 84, WORKER_PIXELS = 16, TRACK_GAP = 5;
const WARPS_PIXELS = 256, WARP_PIXELS = [6, 18], CLOSEST_STEPS = 4;

/** The rows, from the top. Each has a `name`, a `height`, `causes` or a `remark` for a step, and perhaps a `label`. */
function tracksOf({ causes, scopes, cycles, warpScopes, workers }) {
  const warps = Number(run.config.warps), tracked = warpScopes[0].length;
  const all = plural(warps * run.config.cores * run.config.clusters, "warp");
  const spent = (track) => (step) => causes.map((cause, index) => [cause, cycles[step][track][index]]);
  const warpHeight = clamp(Math.floor(WARPS_PIXELS / tracked), ...WARP_PIXELS);
  const tracks = [
    { name: `all ${all}`, label: all, height: STACK_PIXELS, causes: spent(0) },
    ...workers.map(([name, shares]) => {
      const busy = (step) => Math.min(shares[step], 1);
      return { name, label: name, height: WORKER_PIXELS, busy, remark: (step) => `${percent(busy(step))} busy` };
    }),
    ...range(tracked).map((warp) => {
      const core = `core ${Math.floor(warp / warps)}`, stages = (step) => scopes[warpScopes[step][warp]];
      const remark = (step) => stages(step)?.length && `in ${stages(step).join("/")}`;
      return { name: `${core}, warp ${warp % warps}`, label: warp % warps === 0 && core, height: warps === 1 ? WARP_PIXELS[1] : warpHeight, causes: spent(warp + 1), stages, remark };
    }),
  ];
  let top = -TRACK_GAP;
  for (const track of tracks) {
    track.top = top += track.label ? TRACK_GAP : 0;
    top += track.height;
  }
  return tracks;
}

function timelinePanel() {
  const { timeline } = run.profile;
  if (!timeline) return null;
  const { interval } = timeline, steps = timeline.cycles.length;
  const tracks = tracksOf(timeline), height = tracks.at(-1).top + tracks.at(-1).height, time = new Span(run.cycles);
  const active = (pairs) => pairs.filter(([cause]) => cause !== "inactive").sort((a, b) => causeRank(a[0]) - causeRank(b[0]));
  const endOf = (step) => Math.min((step + 1) * interval, run.cycles);
  const stepAt = (x) => Math.min(Math.floor(time.at(x) / interval), steps - 1);
  const placeAt = (x, y) => [stepAt(x), tracks.findLastIndex((track) => track.top <= y * height)];
  const period = (step) => `cycles ${count(step * interval)} to ${count(endOf(step))}`;
  let chosen = [0, 0], isByStage = stageNames.length > 0;

  function warpColour(track, step) {
    if (isByStage) return track.stages(step) && stageColour(track.stages(step).at(-1));
    const [cause, amount] = active(track.causes(step)).reduce((most, pair) => (pair[1] > most[1] ? pair : most), ["", 0]);
    return amount && causeColour(cause);
  }

  /** A step of a track, as [colour, share of its height] from the bottom. */
  function partsOf(track, step) {
    if (track.stages) return [[warpColour(track, step) || "transparent", 1]];
    if (track.busy) return [[causeColour(track.name.startsWith("dma") ? "lsu_busy" : "tensor_busy"), track.busy(step)]];
    const total = sum(track.causes(step).map(([, amount]) => amount));
    return active(track.causes(step)).map(([cause, amount]) => [causeColour(cause), amount / total]);
  }

  const axis = make("div.axis");
  const box = plot("Timeline", (context, width) => {
    const edge = (cycle) => Math.round(time.fractionOf(cycle) * width * devicePixelRatio) / devicePixelRatio;
    for (const track of tracks) {
      context.fillStyle = "#8892a422";
      context.fillRect(0, track.top, width, track.height);
      for (let step = stepAt(0); step <= stepAt(1); step++) {
        const [left, right] = [edge(step * interval), edge(endOf(step))];
        let top = track.top + track.height;
        for (const [colour, share] of partsOf(track, step)) {
          const bottom = Math.round(top);
          top -= share * track.height;
          context.fillStyle = colour;
          context.fillRect(left, Math.round(top), right - left, bottom - Math.round(top));
        }
      }
    }
    const [step, { top, height: tall }] = [chosen[0], tracks[chosen[1]]];
    box.mark(time.fractionOf(step * interval), top / height, time.fractionOf(endOf(step)), (top + tall) / height);
    const ticks = time.ticks(width / (count(run.cycles).length * DIGIT_PIXELS + 24));
    fillAxis(axis, ticks.map((cycle) => [time.fractionOf(cycle), count(cycle)]), width);
  });

  function choose(step, row) {
    const track = tracks[row], shares = mainCauses(track.causes?.(step) ?? []);
    chosen = [step, row];
    refill(view.readout,
      make("div.title", make("b", track.name), make("span", period(step)), make("span", track.remark?.(step))),
      legend(shares.map(([cause, share]) => [`${cause} ${percent(share)}`, cause === "inactive" ? "var(--rule)" : causeColour(cause)])));
    time.reveal(step * interval, endOf(step));
    box.redraw();
  }

  const view = {
    readout: readout(),
    zoom(factor, x) {
      time.resize(Math.max(time.size / factor, CLOSEST_STEPS * interval), x ?? 0.5);
      if (x === undefined) time.moveTo((chosen[0] + 0.5) * interval - time.size / 2);
      box.redraw();
    },
    pan(x) {
      time.pan(x);
      box.redraw();
    },
    pick: (x, y) => choose(...placeAt(x, y)),
    step: (across, down) => choose(clamp(chosen[0] + across, 0, steps - 1), clamp(chosen[1] + down, 0, tracks.length - 1)),
    describe(x, y) {
      const [step, row] = x === undefined ? chosen : placeAt(x, y), track = tracks[row];
      return [`${track.name}, ${period(step)}`, track.remark?.(step), causeLines(track.causes?.(step) ?? [])];
    },
  };
  choose(Math.floor(steps / 2), 0);

  const stageKey = legend([...stageNames, run.profile.noStage].map((name) => [name, stageColour(name)]));
  const causeKey = legend(active(timeline.causes.map((cause) => [cause])).map(([cause]) => [cause, causeColour(cause)]));
  stageKey.hidden = !isByStage;
  const picker = isByStage && choices(["Stage", "Main cause"], 0, (index) => {
    isByStage = index === 0;
    stageKey.hidden = !isByStage;
    box.redraw();
  });
  const labels = make("div.labels", tracks.map(({ label, top }) => label && styled(make("span", label), { top: `${top}px` })));
  const tracked = timeline.warpScopes[0].length, isPart = tracked < run.config.warps * run.config.cores * run.config.clusters;
  const note = faint(`Steps of ${plural(interval, "cycle")}, and a row for each ${isPart ? `of the first ${tracked} warps` : "warp"}.`);
  const trace = timeline.isTraced ? " The run's folder has its trace." : " Run with --trace to see every cycle in Perfetto.";
  return panel("timeline", "Timeline", [note, make("div.controls", picker, zoomButtons(view))],
    make("div.tracks", make("span"), causeKey, faint("cycle"), axis, labels, styled(steer(box, view), { height: `${height}px` }), make("span"), stageKey),
    view.readout, hint(trace));
}
