// The kernel's source with its cycles, and the ways into it. A place is [file, line].

const listings = new Map(run.sources.map(([file, lines]) => [file, new Map(lines)]));
const profiledLines = new Map(run.profile?.lines.map((entry) => [`${entry.file}:${entry.line}`, entry]).reverse());

const isListed = (place) => Boolean(place && listings.get(place[0])?.has(place[1]));
const placeText = (place) => place.join(":");
const placeOf = (entry) => entry.file && [entry.file, entry.line];
let showSource;

/** A place's name, which leads to its line if the page has that. */
function sourceLink(place, label = placeText(place)) {
  return isListed(place) ? button("button.link", label, (event) => showSource(place, event.currentTarget)) : make("span", label);
}

/** Where it wraps, it goes on under its own start. */
function codeLine(text) {
  const [indent] = text.match(/^ */), code = make("code", make("span.indent", indent), text.slice(indent.length));
  code.style.setProperty("--indent", indent.length);
  return code;
}

/** A line, between `context` others on each side. */
function excerpt(place, context = 1) {
  if (!isListed(place)) return null;
  const [file, line] = place, lines = listings.get(file);
  const numbers = range(2 * context + 1).map((step) => line - context + step).filter((number) => lines.get(number)?.trim());
  const indent = Math.min(...numbers.map((number) => lines.get(number).search(/\S/)));
  const row = (number) => make(number === line ? "div.line.chosen" : "div.line", faint(String(number)), codeLine(lines.get(number).slice(indent)));
  return make("div.excerpt", sourceLink(place), numbers.map(row));
}

function lineDetail(place) {
  const entry = profiledLines.get(placeText(place));
  const title = make("b", placeText(place));
  if (!entry) return make("p", title, " ", faint("has no cycles of its own."));
  const facts = present([
    `${run.about}${plural(entry.cycles, "warp cycle")}, ${run.about}${percent(entry.cycles / run.profile.total.cycles, 1)} of all`,
    `${run.about}${count(entry.instructions)} issued, with ${entry.active_lanes.toFixed(1)} lanes`,
    entry.bank_conflicts && run.about + plural(entry.bank_conflicts, "bank conflict"),
    entry.cache_misses && `${run.about}${count(entry.cache_misses)} ${run.profile.dataCache} misses`,
    entry.spills && run.about + plural(entry.spills, "spill"),
  ]);
  const code = entry.code.map(([pc, text, cycles]) => [faint(pc), make("span", text), make("span", run.about + percent(cycles / entry.cycles))]);
  return [
    make("div", title, facts.map((fact) => make("p.faint", fact))),
    causeMeters(mainCauses(Object.entries(entry.causes))),
    make("div", make("h3", "Its costliest instructions"), make("div.code", code)),
  ];
}

function sourcePanel() {
  if (!listings.size) return null;
  const entries = [...profiledLines.values()].filter((entry) => isListed(placeOf(entry)));
  const most = Math.max(...entries.map((entry) => entry.cycles));
  const files = [...listings.keys()], body = make("div"), detail = run.profile && readout();
  const hottest = (file) => entries.filter((entry) => entry.file === file).sort((a, b) => b.cycles - a.cycles)[0];
  let goTo, origin;

  function row(file, number, previous) {
    const entry = profiledLines.get(placeText([file, number]));
    const share = entry && run.about + percent(entry.cycles / run.profile.total.cycles, 1);
    const cost = run.profile && [make("span.cycles", entry && run.about + count(entry.cycles)), make("span", share), entry ? causeBar(entry, most) : make("i")];
    return make(number > previous + 1 ? "div.line.gap" : "div.line", cost, faint(String(number)), codeLine(listings.get(file).get(number)));
  }

  function showFile(index) {
    const file = files[index], numbers = [...listings.get(file).keys()];
    const rows = numbers.map((number, at) => row(file, number, numbers[at - 1] ?? 0));
    const list = listBox(run.profile ? "div.listing.costed" : "div.listing", file, rows, (at) => detail && refill(detail, lineDetail([file, numbers[at]])));
    refill(body, list);
    goTo = (line) => {
      const at = Math.max(numbers.indexOf(line), 0);
      list.choose(at);
      centre(list, rows[at]);
      return rows[at];
    };
    goTo(hottest(file)?.line);
  }

  const picker = choices(files, 0, showFile);
  const back = button("button.link", "\u2191 Back", () => {
    origin.focus();
    back.hidden = true;
  });
  back.hidden = true;
  const open = ([file, line]) => {
    picker.choose(files.indexOf(file));
    return goTo(line);
  };
  const note = run.profile && faint("With each line's warp cycles");
  const section = panel("source", "Source", [note, back, picker], make(detail ? "div.beside" : "div", body, detail));
  showSource = (place, from) => {
    [origin, back.hidden] = [from, false];
    section.scrollIntoView();
    open(place).focus({ preventScroll: true });
  };
  const start = [run.verdict.place, ...(run.profile?.lines ?? []).map(placeOf)].find(isListed);
  if (start) whenSized(body, () => open(start));
  return section;
}
