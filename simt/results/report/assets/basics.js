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
  "#28497f", "#f6b98e", "#1f6b57", "#8c2f45", "#d3b8f5", "#6d6a12", "#a5e6cf", "#5c2a8c", "#f3ec9a", "#8fc0ff",
];
const NO_STAGE_COLOUR = "#b9c0cc";
const GOLDEN_ANGLE = 137.508;

const causeColour = (cause) => CAUSE_COLOURS[cause] ?? "#d873b4";
const causeRank = (cause) => (Object.keys(CAUSE_COLOURS).indexOf(cause) + 1) || Infinity;
const innermost = (stage) => stage.name.split("/").at(-1);
const stageNames = [...new Set(run.profile?.stages.map(innermost))].filter((name) => name !== run.profile.noStage);

function stageColour(name) {
  const index = stageNames.indexOf(name);
  if (index < 0) return NO_STAGE_COLOUR;
  return STAGE_COLOURS[index] ?? `hsl(${(index * GOLDEN_ANGLE) % 360} ${[85, 45][index % 2]}% ${[32, 52, 72][index % 3]}%)`;
}

const count = (number) => number.toLocaleString("en-US");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (fraction, digits = 0) => `${(100 * fraction || 0).toFixed(digits)}%`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const range = (length) => Array.from({ length }, (_, index) => index);
const present = (parts) => parts.flat(Infinity).filter(Boolean);

/** An element from "tag.class.class", with strings, elements or lists of them as children. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return refill(element, children);
}

function refill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

function marked(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function button(selector, label, onClick) {
  const element = make(selector, label);
  element.addEventListener("click", onClick);
  return element;
}

function panel(id, title, extras, ...children) {
  return Object.assign(make("section", title && make("div.title", make("h2", title), extras), children), { id });
}

const faint = (...children) => make("span.faint", children);
const swatch = (colour) => styled(make("i.swatch"), { background: colour });
const legend = (pairs) => make("div.legend", pairs.map(([name, colour]) => make("span", swatch(colour), name)));
const bar = (parts) => make("div.bar", parts.map(([colour, share]) => styled(make("i"), { background: colour, width: percent(share, 2) })));
const readout = () => marked(make("div.readout"), { "aria-live": "polite" });

/** Scrolls `list`, and not the page, to have `item` in its middle. */
function centre(list, item) {
  list.scrollTop = item.offsetTop - (list.clientHeight - item.offsetHeight) / 2;
}

/** Buttons of which one is pressed. `onChoice` gets its index, at once and after each click. */
function choices(labels, first, onChoice) {
  const buttons = labels.map((label, index) => button("button", label, () => choose(index)));
  function choose(chosen) {
    buttons.forEach((each, index) => marked(each, { "aria-pressed": index === chosen }));
    onChoice(chosen);
  }
  choose(first);
  return Object.assign(make("div.choices", buttons), { choose });
}

/** A list that is one stop of the Tab key, in which a click or the arrow keys choose an item. */
function listBox(selector, label, items, onChoice) {
  const list = marked(make(selector), { role: "listbox", "aria-label": label });
  let current = 0;
  const show = (index, isChosen) => marked(items[index], { "aria-selected": isChosen, tabindex: isChosen ? 0 : -1 });
  list.choose = (index) => {
    show(current, false);
    show((current = index), true);
    onChoice(index);
  };
  items.forEach((item, index) => {
    list.append(marked(show(index, false), { role: "option" }));
    item.addEventListener("click", () => list.choose(index));
  });
  list.addEventListener("keydown", (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    list.choose(clamp(current + step, 0, items.length - 1));
    items[current].focus();
  });
  return list;
}

const tip = Object.assign(make("div"), { id: "tip", hidden: true });
const hideTip = () => { tip.hidden = true; };
addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
addEventListener("scroll", hideTip);

function showTip(lines, x, y) {
  tip.textContent = present(lines).join("\n");
  tip.hidden = !tip.textContent;
  styled(tip, { left: 0, top: 0 });
  const beside = (at, size, room) => `${clamp(at + 16 + size > room ? at - 16 - size : at + 16, 0, Math.max(room - size, 0))}px`;
  styled(tip, { left: beside(x, tip.offsetWidth, innerWidth), top: beside(y, tip.offsetHeight, innerHeight) });
}

/** Where in `element` a pointer is, as fractions of its width and height. */
function fractionsOf(element, { clientX, clientY }) {
  const box = element.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height].map((each) => clamp(each, 0, 1 - 1e-9));
}

/** While a mouse is over `element`, show the lines that `describe` gives for those fractions. */
function onHover(element, describe) {
  element.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "touch" && !event.buttons) showTip(describe(...fractionsOf(element, event)), event.clientX, event.clientY);
  });
  element.addEventListener("pointerleave", hideTip);
  return element;
}

/** Of [cause, cycles] pairs, those with a hundredth of the cycles or more, as [cause, share]. Largest first. */
function mainCauses(pairs) {
  const total = sum(pairs.map(([, cycles]) => cycles));
  return pairs.map(([cause, cycles]) => [cause, cycles / total]).filter(([, share]) => share >= 0.01).sort((a, b) => b[1] - a[1]);
}

const causeLines = (pairs) => mainCauses(pairs).map(([cause, share]) => `${(run.about + percent(share)).padStart(4 + run.about.length)}  ${cause}`);

/** The bar of an entry of the profile, which is full for `most` cycles. */
function causeBar(entry, most) {
  const pairs = Object.entries(entry.causes).sort((a, b) => causeRank(a[0]) - causeRank(b[0]));
  const parts = pairs.map(([cause, cycles]) => [causeColour(cause), cycles / most]);
  return onHover(bar(parts), () => [run.about + plural(entry.cycles, "warp cycle"), causeLines(pairs)]);
}

/** Rows of [label, colour, share], whose bars are full at `fullScale`. */
function meters(rows, fullScale) {
  return make("div.meters", rows.map(([label, colour, share]) => [make("span", label), bar([[colour, share / fullScale]]), make("span", run.about + percent(share, 1))]));
}

function causeMeters(shares) {
  const label = (cause) => [cause, " ", faint(run.profile.meanings[cause])];
  return meters(shares.map(([cause, share]) => [label(cause), causeColour(cause), share]), shares[0]?.[1]);
}

/** Calls `action` once, when `element` is first laid out. In a notebook, that may be long after loading. */
function whenSized(element, action) {
  const observer = new ResizeObserver(() => {
    if (!element.clientWidth) return;
    observer.disconnect();
    action();
  });
  observer.observe(element);
}
