// A tile's cells: the elements that the page has. In a large tile, one cell stands for a block of elements.

const UNWRITTEN = 1, NOT_EXPECTED = 2, WRONG = 4;
const BY_HOST = 1, BY_STORE = 2;

function positionIn(shape, index) {
  const position = [];
  for (const size of [...shape].reverse()) {
    position.unshift(index % size);
    index = Math.floor(index / size);
  }
  return position;
}

/** A function from a cell to what is known of its last writer: a text, and places from the innermost call out. */
function writersOf(writers) {
  if (!writers) return () => null;
  const columns = ["by", "cycle", "core", "warp", "lane"].map((name) => writers[name] && decode(writers[name].bytes, ARRAY_TYPES[writers[name].type]));
  return (cell) => {
    const [by, cycle, core, warp, lane] = columns.map((column) => column && Number(column[cell]));
    if (by < BY_STORE) return by === BY_HOST ? { text: "Loaded by the host, and not written since", places: [] } : null;
    const pc = writers.pcs[by - BY_STORE], { symbol, places } = run.stores[pc];
    const who = lane === writers.gemminiLane ? `Gemmini, on a command of core ${core}, warp ${warp}` : `core ${core}, warp ${warp}, lane ${lane}`;
    const when = cycle === null ? "" : ` in cycle ${run.about}${count(cycle)}`;
    return { text: `Last written${when} by ${who}, at PC 0x${pc.toString(16).padStart(8, "0")}${symbol ? ` in ${symbol}` : ""}`, places };
  };
}

function cellsOf(tile) {
  const { width, block: [tall, wide], blockCount } = tile;
  const size = tile.shape.reduce((product, length) => product * length, 1), columns = Math.ceil(width / wide);
  const flags = decode(tile.flags, Uint8Array), indices = tile.indices && decode(tile.indices, Uint32Array);
  const left = elementsOf(tile.got), right = tile.expected && elementsOf(tile.expected);
  const all = range(flags.length), wholeBlocks = new Set(tile.wholeBlocks);
  const indexOf = (cell) => (indices ? indices[cell] : cell);
  const placeOf = (cell) => [Math.floor(indexOf(cell) / width), indexOf(cell) % width];
  const blockAt = (row, column) => Math.floor(row / tall) * columns + Math.floor(column / wide);
  const standsAlone = (cell) => !indices || wholeBlocks.has(blockAt(...placeOf(cell)));
  const closeUps = new Map(indices && all.filter(standsAlone).map((cell) => [indices[cell], cell]));
  const isComparable = (cell) => right && !(flags[cell] & (UNWRITTEN | NOT_EXPECTED));
  const fails = (cell) => flags[cell] & WRONG || (right && flags[cell] === UNWRITTEN && !tile.isUnfinished);
  const unwritten = tile.isUnfinished ? "not written yet" : "never written";
  const name = (cell) => `${tile.name}[${positionIn(tile.shape, indexOf(cell)).join(", ")}]`;
  return {
    all, flags, width, height: Math.ceil(size / width), left, right, unwritten, name, placeOf, standsAlone, fails,
    errors: left.numbers.map((_, cell) => (isComparable(cell) ? Math.abs(Number(differenceAt(left, right, cell))) : 0)),
    failing: all.filter(fails).sort((a, b) => indexOf(a) - indexOf(b)),
    indexOf,
    writerOf: writersOf(tile.writers),

    /** The cell of an element, or else of its block. Undefined past the end of a short last row. */
    at(row, column) {
      const index = row * width + column, block = blockAt(row, column);
      if (index >= size) return undefined;
      return wholeBlocks.has(block) ? closeUps.get(index) : Math.min(block, blockCount - 1);
    },

    /** The elements that a cell stands for: top, left, bottom and right. */
    extentOf(cell) {
      const [row, column] = placeOf(cell);
      if (standsAlone(cell)) return [row, column, row + 1, column + 1];
      const [top, start] = [row - (row % tall), column - (column % wide)];
      return [top, start, Math.min(top + tall, this.height), Math.min(start + wide, width)];
    },

    values: (cell) => present([
      { label: "got", text: flags[cell] & UNWRITTEN ? unwritten : left.text(cell) },
      right && { label: "expected", text: flags[cell] & NOT_EXPECTED ? "no write" : right.text(cell) },
      isComparable(cell) && { label: "difference", text: differenceText(differenceAt(left, right, cell)) },
    ]),
  };
}
