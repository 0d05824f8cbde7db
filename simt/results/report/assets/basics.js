"use strict";
// What the panels share. Text from the run only ever becomes text nodes.

const run = JSON.parse(document.getElementById("run").textContent);

// Related causes have related colours, and bars stack them in this order.
const CAUSE_COLOURS = {
  issue: "#35a266",
  fetch: "#a9b4c6", fetch_backlog: "#4a5468", instruction_miss: "#76839a", branch: "#c9bfa5", warp_control: "#96876a",
  other_warps: "#b5dcb0", station_full: "#9a6fdc",
  alu_result: "#f0cf5a", alu_busy: "#c9a526", multiplier_busy: "#7d7a14",
  fpu_result: "#f5a04a", fpu_busy: "#d2711c", sfu_busy: "#8d5a2b",
  tensor_result: "#a888e6", tensor_busy: "#7450c4",
  shared_load: "#4cc3cf", global_load: "#6ba3f2", lsu_busy: "#2f63d0", gemmini: "#4b2a8a",
  refused_request: "#1b2f7a", store_reply: "#17808a",
  fence: "#f2a9cf", barrier: "#e5606b",
};
const STAGE_COLOURS = [
  "#4477c4", "#ee8a3c", "#3fa66b", "#d9555e", "#9270d0", "#45b8c6", "#e2bd3b", "#d873b4", "#94684f", "#9cc04c",
  "#28497f", "#f6b98e", "#1f6b57", "#8c2f45",
];
const NO_STAGE_COLOUR = "#b9c0cc";

const causeColour = (cause) => CAUSE_COLOURS[cause] ?? "#d873b4";
const causeRank = (cause) => (Object.keys(CAUSE_COLOURS).indexOf(cause) + 1) || Infinity;
const stageNames = [...new Set(run.profile?.timeline.scopes.flat())];
const stageColour = (name) => STAGE_COLOURS[stageNames.indexOf(name) % STAGE_COLOURS.length] ?? NO_STAGE_COLOUR;

const count = (number) => number.toLocaleString("en-US");
const percent = (fraction, digits = 0) => `${(100 * fraction).toFixed(digits)}%`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** An element from "tag.class.class", with strings, elements or lists of them as children. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

function panel(id, title, extras, ...children) {
  return Object.assign(make("section", title && make("div.title", make("h2", title), extras), children), { id });
}

const swatch = (colour) => styled(make("i.swatch"), { background: colour });
const legend = (pairs) => make("div.legend", pairs.map(([name, colour]) => make("span", swatch(colour), name)));

/** Buttons of which one is pressed. `onChoice` gets its index, at once and after each click. */
function choices(selector, labels, first, onChoice) {
  const buttons = labels.map((label) => make("button", label));
  const choose = (chosen) => {
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    onChoice(chosen);
  };
  buttons.forEach((button, index) => button.addEventListener("click", () => choose(index)));
  choose(first);
  return make(selector, buttons);
}

const tip = Object.assign(make("div"), { id: "tip", hidden: true });

/** While the pointer is over `element`, show the lines that `describe` gives for that fraction of its size. */
function onHover(element, describe) {
  const fraction = (offset, size) => Math.min(Math.max(offset / size, 0), 1 - 1e-9);
  element.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    const box = element.getBoundingClientRect();
    const lines = describe(fraction(x - box.left, box.width), fraction(y - box.top, box.height));
    tip.textContent = lines.filter(Boolean).join("\n");
    tip.hidden = !tip.textContent;
    const left = x + 16 + tip.offsetWidth > innerWidth ? x - 16 - tip.offsetWidth : x + 16;
    const top = y + 16 + tip.offsetHeight > innerHeight ? y - 16 - tip.offsetHeight : y + 16;
    styled(tip, { left: `${Math.max(left, 0)}px`, top: `${Math.max(top, 0)}px` });
  });
  element.addEventListener("pointerleave", () => { tip.hidden = true; });
  return element;
}

/** A canvas that is stretched over its box. `paint` gets a function that fills a rectangle. */
function plot(width, height, paint) {
  const canvas = Object.assign(make("canvas"), { width, height });
  const context = canvas.getContext("2d");
  paint((colour, x, y, wide = 1, tall = 1) => {
    context.fillStyle = colour;
    context.fillRect(x, y, wide, tall);
  });
  return make("div.plot", canvas);
}

function causeLines(pairs) {
  const total = sum(pairs.map(([, cycles]) => cycles));
  const main = pairs.filter(([, cycles]) => cycles >= total / 100).sort((a, b) => b[1] - a[1]);
  return main.map(([cause, cycles]) => `${percent(cycles / total).padStart(4)}  ${cause}`);
}
