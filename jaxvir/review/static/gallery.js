// Close-ups from the whole folder: the most doubtful first, or those most like the selection.

import { post } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { toast } from "./messages.js";
import { showPlace } from "./navigating.js";
import { allSaved } from "./saving.js";
import { select, selected, toggle } from "./selection.js";
import { DEBRIS, colourOf, isYours, listen, located, placeOf, set, store } from "./store.js";

const PAGE = 120;
const SVG = "http://www.w3.org/2000/svg";
const FILTERS = ["show", "label", "folder"].map((name) => byId(`gallery-${name}`));
const NOTHING = {
  open: "No particle is undecided.",
  changed: "The last teaching changed nothing that is still undecided.",
  yours: "You have marked no particle yet.",
  all: "No particle has been found.",
};

const elements = new Map(); // by key
let like = []; // the places of the particles that the order goes by
let anchor = null; // the key of the tile from which Shift selects
let loads = 0;
let wasBusy = false;

const tiles = () => [...store.tiles.values()];
const rowOf = (key) => [...store.tiles.keys()].indexOf(key);

async function load({ more = false } = {}) {
  const own = (loads += 1);
  await allSaved();
  const [show, label, folder] = FILTERS.map((filter) => filter.value);
  const query = { show, label, folder, like, count: PAGE, skip: more ? tiles().map(placeOf) : [] };
  const found = await post("gallery", query).catch((error) => void (error.message && toast(error.message)));
  if (own !== loads) return;
  if (!found) return like.length && showGallery();
  const marks = [
    ...(more ? tiles() : []),
    ...found.tiles.map(({ image, mark, square }) => ({ ...located(mark, image), square })),
  ];
  const total = counted(marks.length + found.left, "particle");
  byId("gallery-order").textContent = `${total}, most ${like.length ? "alike" : "doubtful"} first`;
  byId("gallery-unlike").hidden = !like.length;
  byId("gallery-more").hidden = !found.left;
  Object.assign(byId("gallery-empty"), {
    hidden: marks.length > 0,
    textContent: label || folder ? "None fits those choices." : NOTHING[show],
  });
  if (!more) byId("gallery-scroller").scrollTop = 0;
  set({ tiles: new Map(marks.map((mark) => [mark.key, mark])) });
}

export function showGallery({ show, like: examples = [] } = {}) {
  like = examples.map(placeOf);
  if (show) FILTERS.forEach((filter, place) => (filter.value = place ? "" : show));
  set({ view: "gallery", tiles: new Map(), selection: new Map(), brush: null, measuring: false });
  load();
}

function focusOn(mark) {
  anchor = mark?.key;
  select(mark ? [mark] : []);
  elements.get(anchor)?.scrollIntoView({ block: "nearest" });
}

export function stepTile(across, down, { extending = false } = {}) {
  const columns = getComputedStyle(byId("tiles")).gridTemplateColumns.split(" ").length;
  const from = rowOf(selected().at(-1)?.key);
  const next = tiles()[from < 0 ? 0 : from + across + down * columns];
  if (!next) return;
  if (extending) selectUpTo(next);
  else focusOn(next);
  elements.get(next.key).scrollIntoView({ block: "nearest" });
}

function selectUpTo(mark) {
  const [from, to] = [Math.max(0, rowOf(anchor)), rowOf(mark.key)];
  select(
    from <= to
      ? tiles().slice(from, to + 1)
      : tiles()
          .slice(to, from + 1)
          .reverse(),
  );
}

export function moveOnInGallery(marks) {
  focusOn(marks.length === 1 ? tiles()[rowOf(marks[0].key) + 1] : null);
}

function onClick(event, key) {
  const mark = store.tiles.get(key);
  if (event.shiftKey && store.selection.size) return selectUpTo(mark);
  anchor = key;
  if (event.ctrlKey || event.metaKey) toggle(mark);
  else select([mark]);
}

function newTile({ key, image, shape, square: { left, top, side } }) {
  const src = `images/${image}/${store.images[image].picture}/close-ups/${left}/${top}/${side}.jpg`;
  const drawing = document.createElementNS(SVG, "svg");
  drawing.setAttribute("viewBox", `${left - 0.5} ${top - 0.5} ${side} ${side}`);
  drawing.appendChild(document.createElementNS(SVG, "polygon")).setAttribute("points", (shape.outline ?? []).join(" "));
  return element(
    "div",
    { role: "option", onclick: (event) => onClick(event, key), ondblclick: () => showPlace(placeOf({ image, shape })) },
    element("div", { className: "picture" }, element("img", { loading: "lazy", src, alt: "" }), drawing),
    element("div", { className: "label cut" }),
    element("div", { className: "soft cut" }),
  );
}

function describe(tile, mark) {
  const { label, radius, filament } = mark.shape;
  const { name, folder, pixel_size_nm: nm } = store.images[mark.image];
  const size = radius && nm ? `${Math.round(2 * radius * nm)} nm${filament ? " wide" : ""}` : "";
  const [, title, detail] = tile.children;
  Object.assign(tile, {
    className: `tile${isYours(mark) ? " yours" : ""}${label === DEBRIS ? " debris" : ""}`,
    title: name,
  });
  tile.style.setProperty("--colour", colourOf(label));
  title.textContent = isYours(mark) ? `${label === DEBRIS ? "✕" : "✓"} ${label}` : label;
  detail.textContent =
    mark.was === null ? [size, folder.split("/").at(-1)].filter(Boolean).join(" · ") : `was ${mark.was || "not found"}`;
}

function showTiles() {
  for (const [key, tile] of elements) {
    if (!store.tiles.has(key) && elements.delete(key)) tile.remove();
  }
  for (const [row, mark] of tiles().entries()) {
    if (!elements.has(mark.key)) elements.set(mark.key, newTile(mark));
    const [tile, there] = [elements.get(mark.key), byId("tiles").children[row]];
    describe(tile, mark);
    if (tile !== there) byId("tiles").insertBefore(tile, there);
  }
}

function showSelection() {
  for (const [key, tile] of elements) tile.ariaSelected = store.selection.has(key);
}

/** No choice is ever taken away, since it may be the chosen one. */
function offer(filter, names) {
  const offered = new Set([...filter.options].map((option) => option.value));
  for (const name of [...new Set(names)].sort()) if (!offered.has(name)) filter.add(new Option(name, name));
  filter.hidden = filter.length < 2;
}

function showFilters() {
  offer(
    byId("gallery-label"),
    store.images.flatMap((image) => image.counts.map((count) => count.label)),
  );
  offer(
    byId("gallery-folder"),
    store.images.map((image) => image.folder),
  );
}

/** It is sorted afresh when a search or a teaching ends, unless the person has started work in it. */
function followSearch() {
  const isUntouched = !store.selection.size && !tiles().some(isYours) && !byId("gallery-scroller").scrollTop;
  if (store.view === "gallery" && isUntouched && wasBusy && !store.folder.busy) load();
  wasBusy = store.folder.busy;
}

listen(["tiles", "folder"], showTiles);
listen(["tiles", "selection"], showSelection);
listen(["images"], showFilters);
listen(["folder"], followSearch);
for (const filter of FILTERS) filter.addEventListener("change", () => load());
byId("gallery-refresh").addEventListener("click", () => load());
byId("gallery-more").addEventListener("click", () => load({ more: true }));
byId("gallery-unlike").addEventListener("click", () => showGallery());
