// Everything that the person can do, each with its keys. Buttons name theirs in `data-command`.

import { chooseName, useClass, useClassNumber } from "./classes.js";
import { accept, retrace, toggleComplete, withdraw } from "./deciding.js";
import { ask, byId, element } from "./dom.js";
import { showGallery, stepTile } from "./gallery.js";
import { startJob } from "./jobs.js";
import { openImage, showPlace, stepImage, stepParticle } from "./navigating.js";
import { clickAt } from "./pointer.js";
import { select, selected } from "./selection.js";
import { DEBRIS, currentImage, isNamed, isOpen, marksInView, placeOf, set, store } from "./store.js";
import { fit, middle, nudge, pan, projection, zoom } from "./viewer.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };

const inGallery = () => store.view === "gallery";
const onMicrograph = (run) => (key) => !inGallery() && projection() && run(key);
const arrow = (key, otherwise) => (inGallery() ? stepTile(...ARROWS[key]) : otherwise());

function acceptSelection() {
  const marks = selected();
  if (marks.length && !marks.some(isNamed) && marks.some((mark) => isOpen(mark) || mark.standing === "spot"))
    chooseName();
  else accept(marks);
}

function shiftArrow(key) {
  const steps = ARROWS[key.replace("Shift+", "")];
  if (inGallery()) stepTile(...steps, { extending: true });
  else pan(...steps);
}

function cancel() {
  if (store.selection.size) select([]);
  else set({ brush: null, measuring: false });
}

// Each has its keys, what it does, and the function that does it, which is given the key.
const COMMANDS = {
  accept: [["A"], "Accept", acceptSelection],
  reject: [["X", "Delete", "Backspace"], "Reject as debris", () => useClass(DEBRIS)],
  useClass: [[..."123456789"], "Give that class, or mark with it", (key) => useClassNumber(Number(key)), "1 to 9"],
  chooseName: [["N"], "New or other class", chooseName],
  withdraw: [["U"], "Take a decision back", () => withdraw(selected())],
  acceptAll: [
    ["Shift+A"],
    "Accept all named finds in this image",
    onMicrograph(() => accept([...store.marks.values()])),
  ],
  complete: [["C"], "This image is complete, or is not", onMicrograph(() => byId("complete").click())],
  undo: [["Ctrl+Z"], "Undo", () => retrace("undo")],
  redo: [["Ctrl+Y", "Ctrl+Shift+Z"], "Redo", () => retrace("redo")],
  selectAll: [
    ["Ctrl+A"],
    "Select all",
    () => select([...marksInView().values()].filter((mark) => inGallery() || isOpen(mark))),
  ],
  cancel: [["Escape"], "Select nothing; stop marking", cancel],
  nextParticle: [["ArrowRight"], "Next undecided particle", () => arrow("ArrowRight", () => stepParticle(1))],
  previousParticle: [["ArrowLeft"], "Previous undecided particle", () => arrow("ArrowLeft", () => stepParticle(-1))],
  nextImage: [["ArrowDown"], "Next image", (key) => arrow(key, () => stepImage(1))],
  previousImage: [["ArrowUp"], "Previous image", (key) => arrow(key, () => stepImage(-1))],
  pan: [
    Object.keys(ARROWS).map((key) => `Shift+${key}`),
    "Move; in the gallery, select more",
    shiftArrow,
    "Shift+arrows",
  ],
  clickMiddle: [["M"], "Click the middle of the view", onMicrograph(() => clickAt(middle()))],
  zoomIn: [["+", "="], "Zoom in", onMicrograph(() => zoom(1))],
  zoomOut: [["-"], "Zoom out", onMicrograph(() => zoom(-1))],
  fit: [["0"], "Fit the image", onMicrograph(fit)],
  contrast: [["[", "]"], "Less or more contrast", (key) => nudge("contrast", key === "]" ? 2 : -2), "[ ]"],
  brightness: [[",", "."], "Darker or brighter", (key) => nudge("brightness", key === "." ? 1 : -1), ", ."],
  invert: [["I"], "Invert", () => byId("invert").click()],
  outlines: [["O"], "Hide or show the outlines", () => byId("show-outlines").click()],
  calibrate: [["S"], "Calibrate the scale", onMicrograph(() => set({ measuring: !store.measuring, brush: null }))],
  showGallery: [["G"], "Gallery", () => showGallery()],
  showMicrograph: [["V"], "Micrograph", () => openImage(currentImage().number)],
  showInMicrograph: [
    ["F"],
    "Show the particle in its micrograph",
    () => selected().length && showPlace(placeOf(selected()[0])),
  ],
  moreLikeThis: [["L"], "More like this", () => selected().length && showGallery({ show: "open", like: selected() })],
  teach: [["T"], "Teach", () => startJob("teach")],
  report: [["R"], "Report", () => startJob("report")],
  help: [["?"], "Help", () => ask(byId("help-dialog"))],
};

const REPEATING = /Arrow|^[-+=[\],.]$/; // a held key must not decide on particles that nobody has looked at

const keyNameOf = ([[key], , , name]) => name ?? KEY_NAMES[key] ?? key;

/** A symbol is itself, whatever Shift or AltGr it takes on this keyboard. */
function pressed(event) {
  if (event.getModifierState("AltGraph")) return event.key;
  const isSymbol = event.key.length === 1 && !/[a-z]/i.test(event.key);
  const modifiers = [
    (event.ctrlKey || event.metaKey) && "Ctrl",
    event.altKey && "Alt",
    event.shiftKey && !isSymbol && "Shift",
  ];
  return [...modifiers.filter(Boolean), event.key.length === 1 ? event.key.toUpperCase() : event.key].join("+");
}

addEventListener("keydown", (event) => {
  if (!event.key || document.querySelector("dialog[open]") || !currentImage()) return;
  const key = pressed(event);
  if (key.startsWith("Arrow") && event.target.matches("select, [type=range]")) return;
  const [, , run] = Object.values(COMMANDS).find(([keys]) => keys.includes(key)) ?? [];
  if (!run) return;
  event.preventDefault();
  if (!event.repeat || REPEATING.test(key)) run(key);
});

// After the mouse has used a control, the keys belong to the particles again.
addEventListener("click", ({ target, detail }) => detail && target.closest("button")?.blur());
addEventListener("change", ({ target }) => target.matches("main :is(select, input):hover") && target.blur());

for (const button of document.querySelectorAll("[data-command]")) {
  const command = COMMANDS[button.dataset.command];
  button.addEventListener("click", () => command[2]());
  button.title = `${command[1]} (${keyNameOf(command)})`;
  if (button.closest(".buttons")) button.append(element("kbd", { ariaHidden: true }, keyNameOf(command)));
}
byId("complete").addEventListener("click", (event) => {
  event.preventDefault(); // it is ticked when that has been saved
  toggleComplete();
});
byId("keys").append(
  ...Object.values(COMMANDS).flatMap((command) => [
    element("dt", {}, element("kbd", {}, keyNameOf(command))),
    element("dd", {}, command[1]),
  ]),
);
