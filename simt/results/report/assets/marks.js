// Keeps failing cells in sight, and within the pointer's reach, on a map whose cells are too small for that.

const MAP_PIXELS = 290;  // as in page.css
const SMALL_CELL_PIXELS = 4, MARK_PIXELS = 2.5;
const RING_RADIUS = 8, MAX_RINGS = 32;

const aspectOf = (width, height) => Math.min(Math.max(width / height, 1), 8);

/** `failing` lists cells of a map of `width` by `height`. Where marks overlap, a later one is on top. */
function failureMarks(width, height, failing) {
  const wide = MAP_PIXELS / width, tall = MAP_PIXELS / aspectOf(width, height) / height;
  const cells = Math.min(wide, tall) < SMALL_CELL_PIXELS ? failing : [];
  const [moreColumns, moreRows] = [wide, tall].map((pixels) => Math.max(Math.ceil((MARK_PIXELS / pixels - 1) / 2), 0));
  const ringed = cells.length <= MAX_RINGS ? cells : [];
  const place = (cell) => [cell % width, Math.floor(cell / width)];
  return {
    isEnlarged: cells.length > 0 && moreColumns + moreRows > 0,

    paint(fill, colourOf) {
      const [columns, rows] = [2 * moreColumns + 1, 2 * moreRows + 1];
      const within = (start, room) => Math.min(Math.max(start, 0), room);
      for (const cell of cells) {
        const [column, row] = place(cell);
        fill(colourOf(cell), within(column - moreColumns, width - columns), within(row - moreRows, height - rows), columns, rows);
      }
    },

    rings: () => ringed.map(place).map(([column, row]) => styled(make("div.ring"), {
      left: percent((column + 0.5) / width, 3), top: percent((row + 0.5) / height, 3), width: `${2 * RING_RADIUS}px`,
    })),

    /** The cell that a pointer at these fractions of the map means: the nearest marked one, if that is close. */
    cellAt(x, y) {
      let nearest = Math.floor(y * height) * width + Math.floor(x * width);
      let least = ringed.length ? RING_RADIUS : MARK_PIXELS;
      for (const cell of cells) {
        const [column, row] = place(cell);
        const gap = (from, to) => Math.max(Math.abs(from - to - 0.5) - 0.5, 0);
        const distance = Math.hypot(gap(x * width, column) * wide, gap(y * height, row) * tall);
        if (distance <= least) [nearest, least] = [cell, distance];
      }
      return nearest;
    },
  };
}
