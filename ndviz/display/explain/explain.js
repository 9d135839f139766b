// Brings a picture of steps to life. Python has written on each cell which cells feed it.

const FLIGHT_MS = 750;
const MAX_FLYERS = 500;

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
export function all(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/** @param {HTMLElement} cell */
export function feedersOf(cell) {
  return (cell.dataset.from ? cell.dataset.from.split(" ") : []).flatMap((run) => {
    const [first, last = first] = run.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, i) => String(first + i));
  });
}

/**
 * Each cell that is drawn, by its id. Ghosts and memory slots only stand for these.
 * @param {ParentNode} root
 */
export function cellsIn(root) {
  return new Map(all(root, "[data-from]").map((cell) => [cell.dataset.cell ?? "", cell]));
}

export function prefersStillness() {
  return matchMedia("(prefers-reduced-motion: reduce)").matches;
}

/**
 * @param {string} start
 * @param {(id: string) => string[]} next
 */
function reachable(start, next) {
  const found = new Set([start]);
  for (const id of found) for (const other of next(id)) found.add(other);
  return found;
}

/**
 * Where an element is, measured from the corner of `root`'s content.
 * @param {HTMLElement} root
 * @param {Element} element
 */
export function placeOf(root, element) {
  const [outer, inner] = [root.getBoundingClientRect(), element.getBoundingClientRect()];
  return new DOMRect(inner.x - outer.x, inner.y - outer.y, inner.width, inner.height);
}

/**
 * Light the sources and targets of the cell that is pointed at or focused, and spell it out.
 * @param {HTMLElement} root
 */
export function followPointer(root) {
  const cells = cellsIn(root);
  /** @type {Map<string, string[]>} */
  const targets = new Map([...cells.keys()].map((id) => [id, []]));
  for (const [id, cell] of cells) for (const from of feedersOf(cell)) targets.get(from)?.push(id);
  const marks = all(root, "[data-cell]");
  const readout = Object.assign(document.createElement("div"), { className: "ndviz-readout" });
  readout.setAttribute("role", "status");
  root.append(readout);
  root.classList.add("is-live");
  // The readout takes over from the browser's own tooltip.
  for (const mark of marks) {
    mark.dataset.says = mark.title;
    mark.removeAttribute("title");
  }

  /** @param {EventTarget | null} target */
  function point(target) {
    const mark = target instanceof HTMLElement && marks.includes(target) ? target : null;
    const id = mark?.dataset.cell ?? "";
    const back = reachable(id, (own) => (cells.has(own) ? feedersOf(cells.get(own) ?? root) : []));
    const ahead = reachable(id, (own) => targets.get(own) ?? []);
    root.classList.toggle("is-pointing", mark !== null);
    for (const other of marks) {
      const { cell = "", serves = cell } = other.dataset;
      const isLit = [back, ahead].some((side) => side.has(cell) && side.has(serves));
      other.classList.toggle("is-lit", mark !== null && isLit);
      other.classList.toggle("is-pointed", other === mark);
    }
    readout.textContent = cells.get(id)?.dataset.says ?? "";
    // Below the line of cards, where it covers no cells.
    const own = (mark?.closest(".ndviz-card") ?? cells.get(id)?.closest(".ndviz-card")) || root;
    const places = all(root, ".ndviz-card").map((card) => placeOf(root, card));
    const line = places.filter((place) => Math.abs(place.top - placeOf(root, own).top) < 2);
    const below = Math.max(0, ...line.map((place) => place.bottom)) + 2;
    readout.style.top = `${Math.min(below, root.offsetHeight - readout.offsetHeight)}px`;
  }

  root.addEventListener("pointerover", (event) => point(event.target));
  root.addEventListener("pointerleave", () => point(document.activeElement));
  root.addEventListener("focusin", (event) => point(event.target));
  root.addEventListener("focusout", () => point(null));
  for (const card of all(root, ".ndviz-card")) walkByKeys(all(card, "[data-from]"));
}

/**
 * One tab stop for a step; the arrow keys go on to the nearest cell in their direction.
 * @param {HTMLElement[]} cells
 */
export function walkByKeys(cells) {
  /** @type {Record<string, number[]>} */
  const ways = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  cells.forEach((cell, position) => {
    cell.tabIndex = position ? -1 : 0;
    cell.dataset.lmSuppressShortcuts = "true"; // Or Notebook 7 would take the arrow keys.
    // JupyterLab would answer a click by focusing the notebook cell instead.
    cell.addEventListener("mousedown", (event) => event.stopPropagation());
    cell.addEventListener("keydown", (event) => {
      if (!(event.key in ways)) return;
      event.preventDefault();
      event.stopPropagation();
      const [x, y] = ways[event.key];
      const here = cell.getBoundingClientRect();
      const costs = cells.map((other) => {
        const there = other.getBoundingClientRect();
        const [dx, dy] = [there.x - here.x, there.y - here.y];
        return dx * x + dy * y > 1 ? dx * x + dy * y + 50 * Math.abs(dx * y + dy * x) : Infinity;
      });
      const least = Math.min(...costs);
      if (least < Infinity) cells[costs.indexOf(least)].focus();
    });
  });
}

/**
 * Send look-alikes from places to cells, which show when they land.
 * @param {HTMLElement} root
 * @param {{from: DOMRect, looksLike: HTMLElement, to: HTMLElement}[]} trips
 * @param {number} duration
 */
export function fly(root, trips, duration) {
  const measured = trips.slice(0, MAX_FLYERS).map((trip) => ({ ...trip, end: placeOf(root, trip.to) }));
  const spread = duration / 2;
  const flights = measured.flatMap(({ from, looksLike, to, end }, position) => {
    const flyer = Object.assign(document.createElement("div"), { className: "ndviz-flyer" });
    flyer.textContent = looksLike.textContent;
    flyer.setAttribute("aria-hidden", "true");
    const [left, top, width, height] = [end.x, end.y, end.width, end.height].map((n) => `${n}px`);
    const { background, boxShadow } = looksLike.style;
    Object.assign(flyer.style, { left, top, width, height, background, boxShadow });
    root.append(flyer);
    const delay = (spread * position) / measured.length;
    const path = { translate: [`${from.x - end.x}px ${from.y - end.y}px`, "0 0"] };
    const flight = flyer.animate(path, { duration, delay, easing: "ease-in-out", fill: "backwards" });
    flight.onfinish = flight.oncancel = () => flyer.remove();
    return [flight, to.animate({ opacity: [0.12, 0.12] }, duration + delay)];
  });
  return Promise.allSettled(flights.map((flight) => flight.finished));
}

/**
 * Add a button that moves the cells of each step to their new places, one step after another.
 * @param {HTMLElement} root
 */
function addPlay(root) {
  const cells = cellsIn(root);
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Play" });
  const hint = document.createElement("span");
  hint.textContent = "Point at a cell, or tab to one and use the arrow keys.";
  const controls = Object.assign(document.createElement("div"), { className: "ndviz-controls" });
  controls.dataset.lmSuppressShortcuts = "true";
  if (all(root, "[data-from]:not([data-from='']), .ndviz-turn").length) controls.append(button);
  controls.append(hint);
  root.prepend(controls);

  let isPlaying = false;
  button.addEventListener("click", async () => {
    isPlaying = !isPlaying && !prefersStillness();
    if (!isPlaying) return root.getAnimations({ subtree: true }).forEach((own) => own.cancel());
    button.textContent = "Stop";
    const turns = all(root, ".ndviz-turn");
    const wereOpen = turns.filter((turn) => turn.hasAttribute("open"));
    for (const card of all(root, ".ndviz-card")) {
      const turn = card.closest(".ndviz-turn");
      if (turn && isPlaying) {
        for (const other of all(turn.parentElement ?? root, ".ndviz-turn")) other.toggleAttribute("open", other === turn);
      }
      const trips = all(card, "[data-from]").flatMap((to) =>
        feedersOf(to).flatMap((id) => {
          const stretched = all(card, `[data-cell="${id}"][data-serves="${to.dataset.cell}"]`)[0];
          const source = cells.get(id);
          const isFolded = source?.closest(".ndviz-turn:not([open])");
          return source && !isFolded ? [{ from: placeOf(root, stretched ?? source), looksLike: source, to }] : [];
        }),
      );
      if (isPlaying) await fly(root, trips, turn ? FLIGHT_MS / 2 : FLIGHT_MS);
      if (isPlaying && turn && !trips.length) await Promise.allSettled([card.animate({ opacity: [0.2, 1] }, FLIGHT_MS / 2).finished]);
    }
    for (const turn of turns) turn.toggleAttribute("open", wereOpen.includes(turn));
    isPlaying = false;
    button.textContent = "Play";
  });
}

/** Every picture in the page that has not been set up yet. */
export function enlivenAll() {
  for (const root of all(document, ".ndviz-explain.has-script:not(.is-live)")) {
    followPointer(root);
    addPlay(root);
  }
}
