// Keeping the store like the server, which the search, other tabs and other servers change too.

import { Unreachable, get, post } from "./api.js";
import { alarm, endAlarm } from "./messages.js";
import { announce, currentImage, keyOf, located, placeOf, store } from "./store.js";

const BUSY_MS = 300;
const IDLE_MS = 1500;
const UNREACHABLE =
  "The page has lost touch with jaxvir review, so nothing more can be saved. Your work up to now is safe. " +
  "If the command has stopped, run it again and open the new address.";

let revision = 0;
let shown = { image: null, version: 0 }; // whose marks the store holds
let tilesAreStale = false;
let queue = Promise.resolve();
let isCutOff = false;
let waiting;

async function pullFolder() {
  const { images, revision: latest, ...folder } = await get("state", { since: revision, image: store.current ?? "" });
  const isChanged = JSON.stringify(folder) !== JSON.stringify(store.folder);
  for (const image of images) store.images[image.number] = image;
  revision = latest;
  store.folder = folder;
  tilesAreStale ||= images.length > 0;
  announce(isChanged && "folder", images.length > 0 && "images");
}

async function pullMarks() {
  const image = store.current;
  const since = shown.image === image && store.marks.size ? shown.version : 0;
  if (!currentImage() || since >= currentImage().version) return;
  const { version, whole, changed, removed } = await get(`images/${image}/marks`, { since });
  if (image !== store.current || (since && !store.marks.size)) return; // the person has moved on meanwhile
  if (whole) store.marks.clear();
  for (const [x, y] of removed) store.marks.delete(keyOf({ image, x, y }));
  for (const mark of changed) store.marks.set(located(mark, image).key, mark);
  shown = { image, version };
  if (since || changed.length) announce("marks");
}

/** A tile keeps its place when it is decided, so that nothing moves from under the pointer. */
async function pullTiles() {
  if (!tilesAreStale || store.view !== "gallery") return;
  tilesAreStale = false;
  const tiles = [...store.tiles.values()];
  const marks = await post("marks", tiles.map(placeOf));
  for (const [row, { key, image, square }] of tiles.entries()) {
    if (!marks[row]) store.tiles.delete(key);
    else if (store.tiles.has(key)) store.tiles.set(key, { ...located(marks[row], image), square });
  }
  announce("tiles");
}

async function pull() {
  clearTimeout(waiting);
  try {
    await pullFolder();
    await pullMarks();
    await pullTiles();
    if (isCutOff) endAlarm();
    isCutOff = false;
  } catch (error) {
    isCutOff = error instanceof Unreachable;
    alarm(isCutOff ? UNREACHABLE : error.message);
  }
  waiting = setTimeout(sync, store.folder?.busy && !isCutOff ? BUSY_MS : IDLE_MS);
}

/** Resolves once the store shows all that was saved before the call. */
export const sync = () => (queue = queue.then(pull));
