// The list of tiles, beside the one that is chosen.

function tilesPanel() {
  const { tiles } = run;
  if (!tiles.length) return panel("tiles", "Tiles", faint("None: store to 0xd0000000-0xefffffff, or run with --dump."));
  const tone = (tile) => (tile.passed === null ? "faint" : tile.passed ? "good" : "bad");
  const sign = (tile) => (tile.passed === null ? "\u2013" : tile.passed ? "\u2713" : "\u2717");
  const detail = make("div.tile");
  const items = tiles.map((tile) => make("div", make(`i.${tone(tile)}`, sign(tile)), tile.name));
  const list = listBox("div.names", "Tiles", items, (index) => {
    const tile = tiles[index], maps = tile.got && heatMaps(tile);
    const place = tile.got && faint(`${tile.type} at 0x${tile.address.toString(16)}`, tile.slots.map((slot) => `, also checked as ${slot}`));
    refill(detail, make("div.title", make("b", tile.name), place, make("div.controls", maps?.controls)), make(`p.${tone(tile)}`, tile.message), maps?.body);
  });
  const first = Math.max(tiles.findIndex((tile) => tile.passed === false), 0);
  list.choose(first);
  whenSized(list, () => centre(list, items[first]));

  const tally = [[false, "bad", "failing"], [true, "good", "passing"], [null, "faint", "not judged"]].map(([state, kind, word]) => {
    const number = tiles.filter((tile) => tile.passed === state).length;
    return number && make(`span.${kind}`, `${count(number)} ${word}`);
  });
  const advice = !run.verdict.reference && faint("To compare them with a reference: simt report DIR --against DIR");
  return panel("tiles", "Tiles", advice || tally, make("div.browser", list, detail));
}
