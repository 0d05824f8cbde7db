// The tiles' heat maps: what the run left, what was expected, and their difference.

const UNWRITTEN = 1, NOT_EXPECTED = 2, WRONG = 4;
const SIGNED_RAMP = [[33, 80, 160], [120, 170, 215], [246, 246, 243], [240, 165, 105], [170, 70, 20]];
const UNSIGNED_RAMP = [[250, 250, 225], [150, 212, 185], [55, 160, 195], [35, 80, 160], [15, 30, 85]];
const ERROR_RAMP = [[246, 246, 243], [150, 160, 178]];
const WRONG_RAMP = [[255, 175, 70], [224, 32, 43], [115, 0, 20]];
const UNWRITTEN_COLOUR = "#3b3f47", NOT_FINITE_COLOUR = "#e040e0";

function rampColour(ramp, fraction) {
  const place = Math.min(Math.max(fraction || 0, 0), 1) * (ramp.length - 1);
  const index = Math.min(Math.floor(place), ramp.length - 2);
  return `rgb(${ramp[index].map((low, part) => Math.round(low + (ramp[index + 1][part] - low) * (place - index)))})`;
}

/** The scale that spans the finite values of the cells that have none of the `hiddenBy` flags. */
function scaleOf(values, flags, hiddenBy) {
  let low = Infinity, high = -Infinity;
  values.forEach((value, cell) => {
    if (!(flags[cell] & hiddenBy) && Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  });
  if (low > high) [low, high] = [0, 0];
  const reach = Math.max(-low, high);
  return low < 0 && high > 0 ? { low: -reach, high: reach, ramp: SIGNED_RAMP } : { low, high, ramp: UNSIGNED_RAMP };
}

function colourOn({ low, high, ramp }, value) {
  return Number.isFinite(value) ? rampColour(ramp, (value - low) / (high - low)) : NOT_FINITE_COLOUR;
}

/** Errors span many powers of ten, so the wrong elements' scale is logarithmic. A lone size gets its middle. */
function wrongColour({ low, high }, error) {
  if (!Number.isFinite(error)) return NOT_FINITE_COLOUR;
  return rampColour(WRONG_RAMP, error > 0 && high > low ? Math.log(error / low) / Math.log(high / low) : 0.5);
}

function scaleBar({ low, high, ramp }, label) {
  const gradient = styled(make("i"), { background: `linear-gradient(90deg, ${ramp.map((rgb) => `rgb(${rgb})`)})` });
  return make("div.scale", label && make("span", label), brief(low), gradient, brief(high));
}

function positionIn(shape, index) {
  const position = [];
  for (const size of [...shape].reverse()) {
    position.unshift(index % size);
    index = Math.floor(index / size);
  }
  return `[${position.join(", ")}]`;
}

function heatMaps(tile) {
  const { width, height } = tile;
  const flags = decode(tile.flags, Uint8Array), indices = tile.indices && decode(tile.indices, Uint32Array);
  const left = elementsOf(tile.got), right = tile.expected && elementsOf(tile.expected);
  const got = left.numbers, expected = right?.numbers;
  const isComparable = (cell) => expected && !(flags[cell] & (UNWRITTEN | NOT_EXPECTED));
  const errors = got.map((_, cell) => (isComparable(cell) ? Math.abs(Number(differenceAt(left, right, cell))) : 0));
  const fails = (cell) => flags[cell] & WRONG || (expected && flags[cell] === UNWRITTEN);
  const marks = failureMarks(width, height, [...got.keys()].filter(fails).sort((a, b) => errors[a] - errors[b] || 0));
  const markers = [];

  function describe(x, y) {
    const cell = marks.cellAt(x, y);
    for (const marker of markers) {
      marker.hidden = cell >= got.length;
      styled(marker, { left: percent(((cell % width) + 0.5) / width, 3), top: percent((Math.floor(cell / width) + 0.5) / height, 3) });
    }
    if (cell >= got.length) return [];
    return [
      tile.name + positionIn(tile.shape, indices ? indices[cell] : cell) + (flags[cell] & WRONG ? "  wrong" : ""),
      `got        ${flags[cell] & UNWRITTEN ? "never written" : left.text(cell)}`,
      expected && `expected   ${flags[cell] & NOT_EXPECTED ? "no write" : right.text(cell)}`,
      isComparable(cell) && `difference ${differenceText(differenceAt(left, right, cell))}`,
    ];
  }

  function map(title, scaleBars, colourOf, isMarked = false) {
    const box = plot(width, height, (fill) => {
      got.forEach((_, cell) => fill(colourOf(cell), cell % width, Math.floor(cell / width)));
      if (isMarked) marks.paint(fill, colourOf);
    });
    const marker = styled(make("div.marker"), { width: percent(1 / width, 3), height: percent(1 / height, 3) });
    marker.hidden = true;
    markers.push(marker);
    box.append(...(isMarked ? marks.rings() : []), marker);
    box.style.aspectRatio = aspectOf(width, height);
    box.firstChild.style.position = "absolute";
    box.addEventListener("pointerleave", () => markers.forEach((each) => { each.hidden = true; }));
    return make("div", make("h3", title), onHover(box, describe), scaleBars);
  }

  // Both sides have the reference's scale, so that one wild value does not wash out the rest.
  let scale = expected && scaleOf(expected, flags, NOT_EXPECTED);
  if (!scale || scale.low === scale.high) scale = scaleOf(expected ? [...got, ...expected] : got, expected ? [...flags, ...flags] : flags, UNWRITTEN);
  const maps = [map("Got", scaleBar(scale), (cell) => (flags[cell] & UNWRITTEN ? UNWRITTEN_COLOUR : colourOn(scale, got[cell])))];
  if (expected) {
    const errorScale = { ...scaleOf(errors, flags, UNWRITTEN | NOT_EXPECTED | WRONG), low: 0, ramp: ERROR_RAMP };
    const wrongErrors = errors.filter((error, cell) => flags[cell] & WRONG && error > 0 && Number.isFinite(error));
    const wrongScale = { ...scaleOf(wrongErrors, [], 0), ramp: WRONG_RAMP };
    const bars = wrongErrors.length ? [scaleBar(wrongScale, "wrong by"), scaleBar(errorScale, "passing")] : scaleBar(errorScale);
    const errorColour = (cell) => {
      if (flags[cell] & WRONG) return wrongColour(wrongScale, errors[cell]);
      return fails(cell) ? UNWRITTEN_COLOUR : rampColour(ERROR_RAMP, errors[cell] / errorScale.high);
    };
    maps.push(
      map("Expected", scaleBar(scale), (cell) => (flags[cell] & NOT_EXPECTED ? UNWRITTEN_COLOUR : colourOn(scale, expected[cell]))),
      map("Difference", bars, errorColour, true),
    );
  }
  const key = legend([
    flags.some((flag) => flag & (UNWRITTEN | NOT_EXPECTED)) && ["never written", UNWRITTEN_COLOUR],
    [got, expected].some((values) => values?.some((value) => !Number.isFinite(value))) && ["NaN or infinite", NOT_FINITE_COLOUR],
  ].filter(Boolean));
  if (indices) key.append(make("span", `Each cell stands for a block, and shows its ${expected ? "worst" : "largest"} element.`));
  if (marks.isEnlarged) key.append(make("span", "In the difference, failing cells are drawn larger than they are."));
  if (tile.passed === null && run.tiles.every((each) => each.passed === null)) key.append("To compare it with a reference: simt report DIR --against DIR");
  return [make("div.maps", maps), key];
}

function tilesPanel() {
  const { tiles } = run;
  if (!tiles.length) {
    return panel("tiles", "Tiles", make("span.faint", "None: store to 0xd0000000-0xefffffff, or run with --dump."));
  }
  const tone = (tile) => (tile.passed === null ? "faint" : tile.passed ? "good" : "bad");
  const sign = (tile) => (tile.passed === null ? "\u2013" : tile.passed ? "\u2713" : "\u2717");
  const detail = make("div");
  const show = (index) => {
    const tile = tiles[index];
    const place = tile.got && make("span.faint", `${tile.type} at 0x${tile.address.toString(16)}`);
    detail.replaceChildren(
      make("div.title", make("b", tile.name), place, make(`span.${tone(tile)}`, tile.message)),
      ...(tile.got ? heatMaps(tile) : []),
    );
  };
  const labels = tiles.map((tile) => [make(`i.${tone(tile)}`, sign(tile)), tile.name]);
  const firstFailure = Math.max(tiles.findIndex((tile) => tile.passed === false), 0);
  return panel("tiles", "Tiles", null, make("div.browser", choices("div.names", labels, firstFailure, show), detail));
}
