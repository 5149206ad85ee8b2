// What a click or a drag on the micrograph does.

import { label } from "./deciding.js";
import { byId } from "./dom.js";
import { CLICK_RADIUS, reachOf, showSketch } from "./outlines.js";
import { calibrateBy, levelled } from "./scale.js";
import { select, selected, spotAt, toggle } from "./selection.js";
import { currentImage, listen, store } from "./store.js";
import { placeAt, projection, viewer } from "./viewer.js";

const NEAR_MISS = 5; // screen pixels

let drag = null;

function encloses(outline, { x, y }) {
  let inside = false;
  for (const [row, [u, v]] of outline.entries()) {
    const [nextU, nextV] = outline[(row + 1) % outline.length];
    if (v > y !== nextV > y && x < u + ((y - v) * (nextU - u)) / (nextV - v)) inside = !inside;
  }
  return inside;
}

/** The smallest that holds the place, or else the smallest that it narrowly misses. */
function markAt(place) {
  const { scale } = projection();
  const distance = ([x, y]) => Math.hypot(x - place.x, y - place.y);
  const fromCentre = ({ shape }) => distance([shape.x, shape.y]);
  const holds = (mark) =>
    mark.shape.outline
      ? encloses(mark.shape.outline, place)
      : fromCentre(mark) <= (mark.shape.radius ?? CLICK_RADIUS / scale);
  const isMissed = ({ shape }) =>
    (shape.outline ?? shape.trace ?? []).some((point) => distance(point) <= NEAR_MISS / scale);
  const near = [...store.marks.values()].filter((mark) => fromCentre(mark) <= reachOf(mark) + CLICK_RADIUS / scale);
  near.sort((first, second) => reachOf(first) - reachOf(second));
  return near.find(holds) ?? near.find(isMissed);
}

function isOnImage({ x, y }) {
  const [width, height] = currentImage().size;
  return x >= 0 && y >= 0 && x <= width - 1 && y <= height - 1;
}

export function clickAt(place, { adding = false } = {}) {
  const mark = markAt(place) ?? (isOnImage(place) ? spotAt(place) : null);
  if (!byId("show-outlines").checked) byId("show-outlines").click();
  if (!mark) select([]);
  else if (adding) toggle(mark);
  else if (store.brush) label([mark], store.brush);
  else select([mark]);
}

function marksWithin({ from, to }) {
  const isBetween = (shape, axis) => (shape[axis] - from[axis]) * (shape[axis] - to[axis]) <= 0;
  return [...store.marks.values()].filter(({ shape }) => isBetween(shape, "x") && isBetween(shape, "y"));
}

const isAdding = ({ shiftKey, ctrlKey, metaKey }) => shiftKey || ctrlKey || metaKey;

viewer.addHandler("canvas-click", ({ quick, position, originalEvent }) => {
  if (quick && projection() && !store.measuring) clickAt(placeAt(position), { adding: isAdding(originalEvent) });
});

viewer.addHandler("canvas-press", ({ position, originalEvent }) => {
  const isOurs = projection() && (store.measuring || isAdding(originalEvent));
  drag = isOurs ? { from: placeAt(position), isLine: store.measuring } : null;
});

viewer.addHandler("canvas-drag", (event) => {
  if (!drag) return;
  event.preventDefaultAction = true;
  const to = placeAt(event.position);
  showSketch(Object.assign(drag, { to: drag.isLine ? levelled(drag.from, to) : to }));
});

viewer.addHandler("canvas-release", async () => {
  const ended = drag;
  drag = null;
  if (!ended?.to) return;
  const length = Math.hypot(ended.to.x - ended.from.x, ended.to.y - ended.from.y);
  if (length * projection().scale > NEAR_MISS) {
    if (ended.isLine) await calibrateBy(length);
    else select([...selected(), ...marksWithin(ended)]);
  }
  showSketch(null);
});

listen(["brush", "measuring"], () => (viewer.canvas.style.cursor = store.brush || store.measuring ? "crosshair" : ""));
