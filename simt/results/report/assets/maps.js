// A tile's heat maps: what the run left, what was expected, and their difference. They zoom as one.

const MARK_PIXELS = 3, RING_RADIUS = 11, MAX_RINGS = 32, RINGED_UNDER_PIXELS = 4;
const CLOSEST_COLUMNS = 4, TEXT_PIXELS = 44;

/** What each map shows: a title, its cells' colours and numbers, its scales, and the cells that must not be lost from sight. */
function layersOf(cells) {
  const { all, flags, errors, left, right } = cells;
  const without = (values, hiding) => values.filter((_, cell) => !(flags[cell] & hiding));
  // Both sides have the reference's scale, so that one wild value does not wash out the rest.
  const wanted = right ? without(right.numbers, NOT_EXPECTED) : [];
  let scale = scaleOf(wanted);
  if (scale.low === scale.high) scale = scaleOf([...without(left.numbers, UNWRITTEN), ...wanted]);
  const side = (title, { numbers }, hiding) => {
    const kinds = [...SPECIAL_COLOURS.keys()].map((value) => all.filter((cell) => !(flags[cell] & hiding) && Object.is(numbers[cell], value)));
    const colourOf = (cell) => (flags[cell] & hiding ? UNWRITTEN_COLOUR : colourOn(scale, numbers[cell]));
    return { title, numbers, hiding, colourOf, scales: scaleBar(scale), marks: kinds.filter((kind) => kind.length <= MAX_RINGS).flat() };
  };
  if (!right) return [side("Got", left, UNWRITTEN)];
  const passing = { ...scaleOf(without(errors, UNWRITTEN | NOT_EXPECTED | WRONG)), low: 0, ramp: ERROR_RAMP };
  const wrongErrors = errors.filter((error, cell) => flags[cell] & WRONG && error > 0 && Number.isFinite(error));
  const wrong = { ...scaleOf(wrongErrors), ramp: WRONG_RAMP };
  const colourOf = (cell) => {
    if (flags[cell] & WRONG) return wrongColour(wrong, errors[cell]);
    return flags[cell] === UNWRITTEN ? UNWRITTEN_COLOUR : rampColour(ERROR_RAMP, errors[cell] / passing.high);
  };
  return [side("Got", left, UNWRITTEN), side("Expected", right, NOT_EXPECTED), {
    title: "Difference", numbers: errors, hiding: UNWRITTEN | NOT_EXPECTED, colourOf, isRinged: true,
    scales: wrongErrors.length ? [scaleBar(wrong, "wrong by"), scaleBar(passing, "passing")] : scaleBar(passing),
    marks: [...cells.failing].sort((a, b) => errors[a] - errors[b] || 0),  // the worst is drawn last
  }];
}

/** Each pixel takes its element's colour. Then the marks are drawn, large enough to be seen. */
function paintCells(context, cells, layer, rows, columns) {
  const { width, height } = context.canvas, image = context.createImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  layer.packed ??= Uint32Array.from(cells.all, (cell) => pixelOf(layer.colourOf(cell)));
  const across = range(width).map((x) => Math.floor(columns.at((x + 0.5) / width)));
  const down = range(height).map((y) => Math.floor(rows.at((y + 0.5) / height)));
  for (const [y, row] of down.entries()) {
    if (row === down[y - 1]) pixels.copyWithin(y * width, (y - 1) * width, y * width);
    else across.forEach((column, x) => { pixels[y * width + x] = layer.packed[cells.at(row, column)] ?? 0; });
  }
  const least = Math.round(MARK_PIXELS * devicePixelRatio);
  const stretch = (span, at, room) => {
    const from = span.fractionOf(at) * room, to = span.fractionOf(at + 1) * room;
    if (to <= 0 || from >= room) return [0, 0];
    const start = clamp(Math.round((from + to - least) / 2), 0, room - least);
    return to - from < least ? [start, start + least] : [from, to].map((edge) => clamp(Math.round(edge), 0, room));
  };
  for (const cell of layer.marks) {
    const [row, column] = cells.placeOf(cell), [top, bottom] = stretch(rows, row, height), [from, to] = stretch(columns, column, width);
    for (let y = top; y < bottom; y++) pixels.fill(layer.packed[cell], y * width + from, y * width + to);
  }
  context.putImageData(image, 0, 0);
}

function writeNumbers(context, cells, layer, rows, columns, width, height) {
  Object.assign(context, { font: "10px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  for (let row = Math.floor(rows.start); row < rows.at(1); row++) {
    for (let column = Math.floor(columns.start); column < Math.min(columns.at(1), cells.width); column++) {
      const cell = cells.at(row, column);
      if (cell === undefined || !cells.standsAlone(cell) || cells.flags[cell] & layer.hiding) continue;
      const [red, green, blue] = layer.colourOf(cell);
      context.fillStyle = 3 * red + 6 * green + blue > 1400 ? "#111" : "#fff";
      context.fillText(brief(layer.numbers[cell]), columns.fractionOf(column + 0.5) * width, rows.fractionOf(row + 0.5) * height);
    }
  }
}

function elementDetail(tile, cells, cell) {
  const writer = cells.writerOf(cell), [top, left, bottom, right] = cells.extentOf(cell);
  const block = !cells.standsAlone(cell) && faint(`the ${cells.right ? "worst" : "largest"} of a block of ${bottom - top} \u00d7 ${right - left}`);
  const values = cells.values(cell).map(({ label, text }) => make("span", faint(label), " ", make("span.mono", text)));
  const places = writer?.places.map((place, index) => [index ? ", inlined at " : ", from ", sourceLink(place)]) ?? [];
  const unknown = !(cells.flags[cell] & UNWRITTEN) && tile.passed === false && faint("The run did not record who wrote it.");
  return [
    make("div.title", make("b", cells.name(cell)), cells.flags[cell] & WRONG && make("b.bad", "wrong"), values, block),
    make("p", writer ? [writer.text, places] : unknown),
    excerpt(writer?.places.find(isListed)),
  ];
}

function heatMaps(tile) {
  const cells = cellsOf(tile), { width, height, failing } = cells, layers = layersOf(cells);
  const rows = new Span(height), columns = new Span(width), aspect = clamp(width / height, 1, 16);
  const widest = Math.max(width, height * aspect), isFlat = tile.shape.length === 1;
  const rowName = (row) => String(isFlat ? row * width : positionIn(tile.shape.slice(0, -1), row));
  const longestName = rowName(height - 1).length;
  let reach = widest, chosen = failing.find((cell) => cells.indexOf(cell) === tile.first) ?? failing[0] ?? 0;
  let cursor = cells.placeOf(chosen);  // where the arrow keys are, which in a block need not be its cell's element

  const isSmall = (box) => Math.min(box.clientWidth / columns.size, box.clientHeight / rows.size) < RINGED_UNDER_PIXELS;
  const middleOf = (cell) => {
    const [row, column] = cells.placeOf(cell);
    return [columns.fractionOf(column + 0.5), rows.fractionOf(row + 0.5)];
  };

  /** The cell that a pointer means: a marked one, if that is small and near. */
  function cellAt(x, y) {
    const box = plots.at(-1), { marks } = layers.at(-1);
    let nearest = cells.at(Math.floor(rows.at(y)), Math.floor(columns.at(x)));
    let least = marks.length <= MAX_RINGS ? RING_RADIUS : MARK_PIXELS;
    const [wide, tall] = [box.clientWidth, box.clientHeight], gap = (offset, span) => Math.max(Math.abs(offset) - 0.5 / span.size, 0);
    for (const cell of isSmall(box) ? marks : []) {
      const [ownX, ownY] = middleOf(cell), distance = Math.hypot(gap(x - ownX, columns) * wide, gap(y - ownY, rows) * tall);
      if (distance <= least) [nearest, least] = [cell, distance];
    }
    return nearest;
  }

  function choose(cell, place = cells.placeOf(cell)) {
    [chosen, cursor] = [cell, place];
    refill(view.readout, elementDetail(tile, cells, cell));
    revealChosen();
  }

  function revealChosen() {
    rows.reveal(cursor[0], cursor[0] + 1);
    columns.reveal(cursor[1], cursor[1] + 1);
    redraw();
  }

  function nextFailure(direction) {
    const onward = direction > 0 ? failing : [...failing].reverse();
    if (onward.length) choose(onward.find((cell) => direction * (cells.indexOf(cell) - cells.indexOf(chosen)) > 0) ?? onward[0]);
  }

  const view = {
    readout: readout(),
    keys: { n: () => nextFailure(1), p: () => nextFailure(-1) },
    // The squeezed axis zooms first, until elements are square.
    zoom(factor, x, y) {
      reach = clamp(reach / factor, Math.min(CLOSEST_COLUMNS, widest), widest);
      columns.resize(reach, x ?? 0.5);
      rows.resize(Math.max(reach / aspect, 1), y ?? 0.5);
      if (x === undefined) [rows, columns].forEach((span, axis) => span.moveTo(cursor[axis] + 0.5 - span.size / 2));
      redraw();
    },
    pan(x, y) {
      columns.pan(x);
      rows.pan(y);
      redraw();
    },
    pick(x, y) {
      const cell = cellAt(x, y);
      if (cell !== undefined) choose(cell);
    },
    step(across, down) {
      const [top, left, bottom, right] = cells.extentOf(chosen);
      const move = (at, steps, from, to, total) => (steps ? clamp(steps > 0 ? to + (steps - 1) * (to - from) : from - 1 + (steps + 1) * (to - from), 0, total - 1) : at);
      let [row, column] = [move(cursor[0], down, top, bottom, height), move(cursor[1], across, left, right, width)];
      while (cells.at(row, column) === undefined) column--;
      choose(cells.at(row, column), [row, column]);
    },
    describe(x, y) {
      const cell = x === undefined ? chosen : cellAt(x, y);
      if (cell === undefined) return [];
      return [cells.name(cell) + (cells.flags[cell] & WRONG ? "  wrong" : ""), cells.values(cell).map(({ label, text }) => label.padEnd(11) + text)];
    },
  };

  const axes = layers.map(() => [make("div.axis"), styled(make("div.axis.down"), { width: `${longestName * DIGIT_PIXELS + 4}px` })]);
  const plots = layers.map((layer, index) => plot(`${layer.title}: ${tile.name}`, (context, wide, tall) => {
    const box = plots[index], [across, down] = axes[index];
    paintCells(context, cells, layer, rows, columns);
    if (wide / columns.size >= TEXT_PIXELS && tall / rows.size >= 12) writeNumbers(context, cells, layer, rows, columns, wide, tall);
    Object.assign(context, { strokeStyle: css(WRONG_RAMP[1]), lineWidth: 2 });
    for (const [x, y] of layer.isRinged && isSmall(box) && layer.marks.length <= MAX_RINGS ? layer.marks.map(middleOf) : []) {
      context.beginPath();
      context.arc(x * wide, y * tall, RING_RADIUS, 0, 2 * Math.PI);
      context.stroke();
    }
    const [top, left, bottom, right] = cells.extentOf(chosen);
    box.mark(columns.fractionOf(left), rows.fractionOf(top), columns.fractionOf(right), rows.fractionOf(bottom));
    box.style.touchAction = reach < widest ? "none" : "pan-y";
    const ticks = (span, most) => span.ticks(most, [1, 2], 2);
    fillAxis(across, ticks(columns, wide / (String(width).length * DIGIT_PIXELS + 16)).map((at) => [columns.fractionOf(at), String(at)]), wide);
    const rowTicks = ticks(rows, tall / 24).filter((row) => height > 1 && (1 - rows.fractionOf(row)) * tall >= 12);
    refill(down, rowTicks.map((row) => styled(make("span", rowName(row)), { top: percent(rows.fractionOf(row), 3) })));
  }));
  const redraw = () => plots.forEach((box) => box.redraw());
  choose(chosen);

  const maps = layers.map((layer, index) => {
    const box = styled(steer(plots[index], view), { aspectRatio: aspect });
    return make("div.map", make("h3", layer.title), axes[index], box, make("div.scales", layer.scales));
  });
  const has = (value) => [cells.left, cells.right].some((side) => side?.numbers.includes(value));
  const key = legend([
    ...(cells.flags.some((flag) => flag & (UNWRITTEN | NOT_EXPECTED)) ? [[cells.unwritten, css(UNWRITTEN_COLOUR)]] : []),
    ...[...SPECIAL_COLOURS].filter(([value]) => has(value)).map(([value, colour]) => [String(value), css(colour)]),
  ]);
  key.append(...present([
    isFlat && height > 1 && `In rows of ${count(width)} elements.`,
    tile.shape.length > 2 && "Leading axes are stacked as rows.",
    tile.indices && `Drawn in blocks of ${tile.block.join(" \u00d7 ")}${tile.wholeBlocks.length ? ", and whole around the first marks" : ""}.`,
  ]).map((text) => make("span", text)));
  const stepper = failing.length && make("div.choices", button("button", "\u2039 Previous", view.keys.p), button("button", "Next failure \u203a", view.keys.n));
  return {
    controls: [stepper, zoomButtons(view)],
    body: [make(aspect > 6 ? "div.maps.strips" : "div.maps", maps), key, view.readout, hint(failing.length ? " N and P go from failure to failure." : "")],
  };
}
