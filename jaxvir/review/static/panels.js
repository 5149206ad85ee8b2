// The words and buttons round the picture, which follow the selection and the image.

import { byId, counted, element } from "./dom.js";
import { calibrateBy } from "./scale.js";
import { selected } from "./selection.js";
import { DEBRIS, UNIDENTIFIED, currentImage, isNamed, listen, set, store } from "./store.js";

const HINTS = {
  micrograph: "Click a particle, outlined or not. Or choose a class to mark many.",
  gallery: "Click a particle. Shift selects a run of them, and Ctrl adds one.",
};

function originOf({ shape, standing, suggested, was }) {
  if (standing === "spot") return "Choose its class to add it.";
  if (standing === "found")
    return was === null ? "The model's, undecided." : `The model's. Before teaching: ${was || "not found"}.`;
  const yours = standing === "picked" ? "Yours, from the pick file." : "Yours.";
  return suggested && suggested !== shape.label ? `${yours} The model says ${suggested}.` : yours;
}

function described(marks) {
  if (!marks.length) return ["Nothing selected", HINTS[store.view]];
  if (marks.length > 1) {
    const kinds = [...Map.groupBy(marks, (mark) => mark.shape.label || "new")];
    return [counted(marks.length, "particle"), kinds.map(([label, own]) => `${own.length} ${label}`).join(", ")];
  }
  const [{ shape, image }] = marks;
  const nm = 2 * shape.radius * store.images[image].pixel_size_nm;
  return [
    (shape.label || "New particle") + (nm ? `, ${Math.round(nm)} nm${shape.filament ? " wide" : ""}` : ""),
    originOf(marks[0]),
  ];
}

function showSelection() {
  const marks = selected();
  [byId("selection-title").textContent, byId("selection-detail").textContent] = described(marks);
  byId("accept").disabled = !marks.some(isNamed);
  for (const id of ["reject", "rename", "like"]) byId(id).disabled = !marks.length;
  byId("withdraw").disabled = !marks.some((mark) => mark.standing === "decided");
  byId("locate").disabled = marks.length !== 1;
}

/** What most needs saying over the micrograph, and perhaps a button's name and action. */
function noticeFor(image) {
  if (image.problem) return [`${image.name}: ${image.problem}`];
  if (store.measuring)
    return ["Drag along the scale bar, from end to end. Scroll to zoom.", "Type a pixel size", () => calibrateBy()];
  if (store.brush) {
    const doing = store.brush === DEBRIS ? "to reject it" : `to mark it as ${store.brush}`;
    return [`Click a particle ${doing}.`, "Done (Esc)", () => set({ brush: null })];
  }
  if (image.state === "unscaled")
    return ["This image cannot be searched until its scale is known.", "Calibrate", () => set({ measuring: true })];
  return image.state === "waiting" ? [image.size ? "Searching for particles…" : "Opening…"] : [];
}

function showImage() {
  const image = currentImage();
  if (!image) return;
  const [text, action, onclick] = noticeFor(image);
  byId("notice").hidden = !text;
  byId("notice").firstChild.textContent = text;
  Object.assign(byId("notice").lastChild, { hidden: !action, textContent: action, onclick });
  Object.assign(byId("complete"), {
    checked: image.complete,
    disabled: image.complete_by_picks || image.state !== "ready",
  });
  byId("calibrate").disabled = !image.size;
  byId("accept-all").disabled = !image.counts.some(({ label, open }) => open && label !== UNIDENTIFIED);
}

function showView() {
  for (const view of ["micrograph", "gallery"]) {
    byId(view).hidden = view !== store.view;
    byId(`to-${view}`).ariaPressed = view === store.view;
  }
}

function showFolder() {
  const { name, path, model, problems } = store.folder;
  document.title = `${name} · jaxvir review`;
  Object.assign(byId("folder"), { textContent: name, title: path });
  byId("model").textContent = `Model: ${model}`;
  for (const direction of ["undo", "redo"]) {
    const step = store.folder[direction];
    Object.assign(byId(direction), { disabled: !step, title: step && `${byId(direction).textContent}: ${step}` });
  }
  byId("problems").hidden = !problems.length;
  byId("problems").replaceChildren(...problems.map((problem) => element("p", { className: "warning" }, problem)));
}

listen(["view"], showView);
listen(["selection", "view"], showSelection);
listen(["current", "images", "brush", "measuring"], showImage);
listen(["folder"], showFolder);
