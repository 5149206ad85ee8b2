// All that the page knows. Whoever changes a part announces it, and whoever shows that part listens.

export const DEBRIS = "debris";
export const UNIDENTIFIED = "unidentified";

export const store = {
  folder: null, // the server's latest word on the classes, the model, the history and the jobs
  images: [], // a summary of each, by its number
  view: "micrograph", // or "gallery"
  current: null, // the number of the image in the viewer
  marks: new Map(), // on that image, by key; each also has its `key` and its `image`
  tiles: new Map(), // the marks in the gallery, by key and in its order
  selection: new Map(), // marks by key; a place where nothing is marked yet has the standing "spot"
  clicked: new Set(), // spots that have been named, and that the server is outlining
  brush: null, // the label that a click gives, if any
  measuring: false, // a drag draws a line over a scale bar
  newClasses: new Map(), // the family of each class that was typed here, until a particle has that name
};

const listeners = new Map();

export function listen(topics, listener) {
  for (const topic of topics) listeners.set(topic, [...(listeners.get(topic) ?? []), listener]);
}

export function announce(...topics) {
  for (const listener of new Set(topics.flatMap((topic) => listeners.get(topic) ?? []))) listener();
}

export function set(changes) {
  Object.assign(store, changes);
  announce(...Object.keys(changes));
}

export const currentImage = () => store.images[store.current];
export const marksInView = () => (store.view === "gallery" ? store.tiles : store.marks);

export const keyOf = ({ image, x, y }) => `${image}:${x},${y}`;
export const placeOf = ({ image, shape }) => ({ image, x: shape.x, y: shape.y });
export const located = (mark, image) => Object.assign(mark, { image, key: keyOf({ image, ...mark.shape }) });

export const isYours = (mark) => mark.standing === "decided" || mark.standing === "picked";
export const isOpen = (mark) => mark.standing === "found" && mark.shape.label !== DEBRIS;
export const isNamed = (mark) => isOpen(mark) && mark.shape.label !== UNIDENTIFIED;

export function colourOf(label) {
  return store.folder.colours.find(([name]) => name === label)?.[1] ?? "#ffffff";
}
