// Going from image to image, from particle to particle, and between the two views.

import { post } from "./api.js";
import { toast } from "./messages.js";
import { select, selected } from "./selection.js";
import { isOpen, keyOf, set, store } from "./store.js";
import { sync } from "./sync.js";
import { reveal } from "./viewer.js";

let steppedTo = null; // the key of the particle that the last step selected

/** As they are listed. An image that arrives later gets a later number, and not a later place. */
export const imagesInOrder = () => store.folder.order.map((number) => store.images[number]);

export async function openImage(number) {
  if (store.view !== "micrograph") set({ view: "micrograph", selection: new Map() });
  if (number !== store.current) {
    set({ current: number, marks: new Map(), selection: new Map(), measuring: false });
    history.replaceState(null, "", `#${encodeURIComponent(store.images[number].name)}`);
  }
  await post(`images/${number}/open`).catch(() => {}); // the next sync says why not
  await sync();
}

export function stepImage(steps) {
  const { order } = store.folder;
  const next = order[order.indexOf(store.current) + steps];
  if (next !== undefined) openImage(next);
}

export async function showPlace(place) {
  await openImage(place.image);
  if (store.current !== place.image) return;
  const mark = store.marks.get(keyOf(place));
  select(mark ? [mark] : []);
  reveal(mark?.shape ?? place);
}

/** Through the undecided particles of this image, from the most doubtful. */
export function stepParticle(steps, decided = null) {
  const from = selected().at(-1);
  const marks = [...store.marks.values()].filter((mark) => isOpen(mark) || mark.key === from?.key);
  marks.sort((first, second) => second.doubt - first.doubt || first.shape.y - second.shape.y);
  const at = marks.findIndex((mark) => mark.key === from?.key);
  const next = marks.at((at < 0 ? Math.min(steps, 0) : at + steps) % marks.length);
  if (!next || next.key === decided || !isOpen(next)) {
    select([]);
    toast("Nothing in this image is undecided. The down arrow opens the next.");
    return;
  }
  steppedTo = next.key;
  select([next]);
  reveal(next.shape);
}

/** Whoever steps through the particles wants the next one after each decision. Whoever clicks does not. */
export function moveOnFrom(marks) {
  if (marks.length === 1 && marks[0].key === steppedTo) stepParticle(1, steppedTo);
  else select([]);
}
