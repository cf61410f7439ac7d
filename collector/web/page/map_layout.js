// Where each node goes on the map: rows in order of name, and a block for each family of names.

export const MOST_PITCH = 26;
const LEAST_PITCH = 8;
const WANTED_HEIGHT = 520;
const MOST_BLOCKS = 16;
const BLOCK_GAP = 10;
const LABEL_HEIGHT = 22;

/**
 * @typedef {object} Row
 * @property {number} first The index of its first node.
 * @property {number} count
 * @property {number} y
 * @property {boolean} labelled
 */

/** @typedef {{pitch: number, height: number, rows: Row[]}} Layout */

/**
 * The index at which each block starts: "cpu1" and "gpu1" are of different families.
 * @param {string[]} names
 */
function blockStarts(names) {
  const families = names.map((name) => name.split(/\d/, 1)[0]);
  const starts = families.flatMap((family, i) => (family === families[i - 1] ? [] : [i]));
  return starts.length <= MOST_BLOCKS ? starts : [0];
}

/**
 * Takes the largest cells with which the map fits. A row holds a round number of them.
 * @param {string[]} names
 * @param {number} width
 * @returns {Layout}
 */
export function layOut(names, width) {
  const starts = blockStarts(names);
  let [pitch, columns] = [MOST_PITCH, 0];
  do {
    columns += 10;
    pitch = Math.min(MOST_PITCH, width / columns);
  } while (
    width / (columns + 10) >= LEAST_PITCH &&
    (width / (columns + 10) >= MOST_PITCH ||
      Math.ceil(names.length / columns) * pitch > WANTED_HEIGHT)
  );
  const rowsPerLabel = [1, 2, 5].find((rows) => rows * pitch >= LABEL_HEIGHT) ?? 5;
  /** @type {Row[]} */
  const rows = [];
  let y = 0;
  starts.forEach((start, block) => {
    const end = starts[block + 1] ?? names.length;
    if (block > 0) y += BLOCK_GAP;
    for (let first = start, n = 0; first < end; first += columns, n++, y += pitch) {
      rows.push({
        first,
        count: Math.min(columns, end - first),
        y,
        labelled: n % rowsPerLabel === 0,
      });
    }
  });
  return { pitch, height: y, rows };
}
