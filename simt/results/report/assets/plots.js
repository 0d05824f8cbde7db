// Canvases that zoom and pan, by mouse, touch or keyboard, and their axes.

const ZOOM_STEP = 2, DRAG_PIXELS = 5, DIGIT_PIXELS = 7;
const ARROWS = {
  ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1],
  Home: [-Infinity, 0], End: [Infinity, 0], PageUp: [0, -10], PageDown: [0, 10],
};

/** The part of 0 to `total` that is in view. */
class Span {
  constructor(total) {
    Object.assign(this, { total, start: 0, size: total });
  }

  at(fraction) { return this.start + fraction * this.size; }
  fractionOf(value) { return (value - this.start) / this.size; }
  moveTo(start) { this.start = clamp(start, 0, this.total - this.size); }
  pan(fraction) { this.moveTo(this.start - fraction * this.size); }
  reveal(from, to) { this.moveTo(Math.min(Math.max(this.start, to - this.size), from)); }

  /** What is at `fraction` stays there. */
  resize(size, fraction) {
    const fixed = this.at(fraction);
    this.size = Math.min(size, this.total);
    this.moveTo(fixed - fraction * this.size);
  }

  /** Round values in view, of which no more than `most` fit. */
  ticks(most, steps = [1, 2, 5, 10], base = 10) {
    const least = Math.max(this.size / Math.max(most, 1), 1), magnitude = base ** Math.floor(Math.log(least) / Math.log(base));
    const step = steps.map((factor) => factor * magnitude).find((size) => size >= least) ?? base * magnitude;
    const first = Math.ceil(this.start / step);
    return range(Math.ceil(this.at(1) / step) - first).map((index) => (first + index) * step);
  }
}

/** Labels along the top, from [fraction, text]. One that would pass the end is left out. */
function fillAxis(axis, ticks, pixels) {
  const fitting = ticks.filter(([at, text]) => at * pixels + text.length * DIGIT_PIXELS <= pixels + 4);
  refill(axis, fitting.map(([at, text]) => styled(make("span", text), { left: percent(at, 3) })));
}

/** `draw` gets a context, and its width and height in CSS pixels, whenever the size changes or `redraw` is called. */
function plot(label, draw) {
  const canvas = make("canvas"), marker = make("div.marker");
  const box = marked(make("div.plot", canvas, marker), { tabindex: 0, role: "application", "aria-label": label });
  box.redraw = () => {
    const { width, height } = box.getBoundingClientRect();
    if (width < 1 || height < 1) return;
    Object.assign(canvas, { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) });
    const context = canvas.getContext("2d");
    context.scale(canvas.width / width, canvas.height / height);
    draw(context, width, height);
  };
  box.mark = (left, top, right, bottom) => {
    marker.hidden = right <= 0 || left >= 1 || bottom <= 0 || top >= 1;
    const [x, y, wide, tall] = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top].map((each) => percent(each, 3));
    styled(marker, { left: x, top: y, width: wide, height: tall });
  };
  box.marker = marker;
  new ResizeObserver(box.redraw).observe(box);
  return box;
}

/**
 * Lets the reader steer `view` from a plot. Places are fractions of the plot. A view has `zoom(factor, x, y)`, which
 * without a place keeps the chosen one in view; `pan(x, y)`; `pick(x, y)`; `step(across, down)`; `describe(x, y)`,
 * which without a place is of the chosen one; its `readout`; and perhaps further `keys`.
 */
function steer(box, view) {
  const pointers = new Map();
  let isDragging = false;
  const spread = () => {
    const [a, b] = pointers.values();
    return Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
  };
  const tellIfUnseen = () => requestAnimationFrame(() => {
    const { right, bottom } = box.marker.getBoundingClientRect();
    if (view.readout.getBoundingClientRect().top > innerHeight - 60) showTip(view.describe(), right, bottom);
    else hideTip();
  });
  const handlers = {
    pointerdown(event) {
      if (event.button) return;
      box.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      isDragging = pointers.size > 1;
    },
    pointermove(event) {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!(isDragging ||= Math.hypot(x, y) > DRAG_PIXELS)) return;
      hideTip();
      const before = pointers.size > 1 && spread();
      pointers.set(event.pointerId, event);
      if (before) view.zoom(spread() / before, ...fractionsOf(box, event));
      view.pan(x / box.clientWidth, y / box.clientHeight);
    },
    pointerup(event) {
      if (!pointers.delete(event.pointerId) || isDragging) return;
      view.pick(...fractionsOf(box, event));
      if (event.pointerType === "touch") tellIfUnseen();
    },
    pointercancel: (event) => pointers.delete(event.pointerId),
    dblclick: (event) => view.zoom(ZOOM_STEP, ...fractionsOf(box, event)),
    blur: hideTip,
    // The wheel alone scrolls the page. A touchpad's pinch comes as the wheel with Ctrl.
    wheel(event) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      view.zoom(2 ** clamp(-event.deltaY / 100, -1, 1), ...fractionsOf(box, event));
    },
    keydown(event) {
      const zooms = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }, { key } = event;
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (key in ARROWS) view.step(...ARROWS[key].map((steps) => steps * (event.shiftKey ? 10 : 1)));
      else if (key in zooms) view.zoom(zooms[key]);
      else if (view.keys?.[key]) view.keys[key]();
      else return;
      event.preventDefault();
      tellIfUnseen();
    },
  };
  for (const [name, handler] of Object.entries(handlers)) box.addEventListener(name, handler, { passive: false });
  return onHover(box, view.describe);
}

function zoomButtons(view) {
  const each = (label, name, factor) => marked(button("button", label, () => view.zoom(factor)), { "aria-label": name, title: name });
  return make("div.choices.zoom", each("\u2212", "Zoom out", 1 / ZOOM_STEP), each("+", "Zoom in", ZOOM_STEP), each("Fit", "Fit", 0));
}

const hint = (more = "") => make("p.hint", `Click, tap or use the arrow keys to choose. Zoom with + and \u2212, a pinch or Ctrl and the wheel; drag to pan.${more}`);
