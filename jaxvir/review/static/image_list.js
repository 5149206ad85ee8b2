// The folder's images, and how far each has got.

import { byId, counted, element } from "./dom.js";
import { imagesInOrder, openImage } from "./navigating.js";
import { listen, store } from "./store.js";

const rows = new Map(); // by the image's number
let listedOrder = "";

function stateOf({ state, counts, complete, problem }) {
  const [yours, open] = ["yours", "open"].map((kind) => counts.reduce((sum, count) => sum + count[kind], 0));
  if (problem) return problem;
  if (state === "unscaled") return "needs a scale";
  const parts = [
    complete && "✓ complete",
    yours && `${yours} yours`,
    open && `${open} undecided`,
    state === "waiting" && "…",
  ];
  return parts.filter(Boolean).join(", ") || "nothing found";
}

function newRow({ number, name, folder }) {
  const title = element("span", { className: "cut" }, name.slice(folder && folder.length + 1));
  return element("button", { onclick: () => openImage(number) }, title, element("span"));
}

function layOut() {
  const list = document.createDocumentFragment();
  for (const [folder, images] of Map.groupBy(imagesInOrder(), (image) => image.folder)) {
    if (folder) list.append(element("h2", { className: "cut", title: folder }, folder));
    for (const image of images) list.append(rows.get(image.number).row);
  }
  byId("images").replaceChildren(list);
}

function showImages() {
  for (const image of store.images) {
    const { row = newRow(image), version } = rows.get(image.number) ?? {};
    if (version === image.version) continue;
    const tone = image.problem || image.state === "unscaled" ? "warning" : "soft";
    Object.assign(row.lastChild, { textContent: stateOf(image), className: `cut small ${tone}` });
    row.title = [image.name, image.problem].filter(Boolean).join(": ");
    rows.set(image.number, { row, version: image.version });
  }
  if (listedOrder !== String(store.folder.order)) layOut();
  listedOrder = String(store.folder.order);
  const waiting = store.images.filter((image) => image.state === "waiting").length;
  const total = store.images.length;
  byId("progress").textContent = waiting ? `Searched ${total - waiting} of ${total}…` : counted(total, "image");
}

function showCurrent() {
  byId("images").querySelector("[aria-current]")?.removeAttribute("aria-current");
  const { row } = rows.get(store.current);
  row.ariaCurrent = true;
  row.scrollIntoView({ block: "nearest" });
}

listen(["images"], showImages);
listen(["current"], showCurrent);
