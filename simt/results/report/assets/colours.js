// The colours of a tile's values and errors, as [red, green, blue].

const SIGNED_RAMP = [[33, 80, 160], [120, 170, 215], [246, 246, 243], [240, 165, 105], [170, 70, 20]];
const UNSIGNED_RAMP = [[250, 250, 225], [150, 212, 185], [55, 160, 195], [35, 80, 160], [15, 30, 85]];
const ERROR_RAMP = [[246, 246, 243], [150, 160, 178]];
const WRONG_RAMP = [[255, 175, 70], [224, 32, 43], [115, 0, 20]];
const UNWRITTEN_COLOUR = [59, 63, 71];
const SPECIAL_COLOURS = new Map([[NaN, [232, 40, 200]], [Infinity, [255, 214, 0]], [-Infinity, [178, 156, 238]]]);

const css = (colour) => `rgb(${colour})`;
const pixelOf = ([red, green, blue]) => red | (green << 8) | (blue << 16) | (255 << 24);

function rampColour(ramp, fraction) {
  const place = clamp(fraction || 0, 0, 1) * (ramp.length - 1);
  const index = Math.min(Math.floor(place), ramp.length - 2);
  return ramp[index].map((low, part) => Math.round(low + (ramp[index + 1][part] - low) * (place - index)));
}

/** The scale that spans the finite ones of these values. */
function scaleOf(values) {
  let low = Infinity, high = -Infinity;
  for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (low > high) [low, high] = [0, 0];
  const reach = Math.max(-low, high);
  return low < 0 && high > 0 ? { low: -reach, high: reach, ramp: SIGNED_RAMP } : { low, high, ramp: UNSIGNED_RAMP };
}

const colourOn = ({ low, high, ramp }, value) => SPECIAL_COLOURS.get(value) ?? rampColour(ramp, (value - low) / (high - low));

/** Errors span many powers of ten, so the wrong elements' scale is logarithmic. A lone size gets its middle. */
function wrongColour({ low, high }, error) {
  const isGraded = error > 0 && high > low;
  return rampColour(WRONG_RAMP, !isGraded ? 0.5 : Number.isFinite(error) ? Math.log(error / low) / Math.log(high / low) : 1);
}

function scaleBar({ low, high, ramp }, label) {
  const gradient = styled(make("i"), { background: `linear-gradient(90deg, ${ramp.map(css)})` });
  return make("div.scale", label && make("span", label), brief(low), gradient, brief(high));
}
