// The pixel size: showing it, and setting it by a line over a scale bar or by typing it.

import { ask, byId, counted } from "./dom.js";
import { save } from "./saving.js";
import { currentImage, listen, set, store } from "./store.js";
import { projection } from "./viewer.js";

const LEVEL_SLOPE = 0.1; // a line that slopes less was meant to be level, as scale bars are
const LONGEST_BAR = 140; // screen pixels
const BELIEVABLE_NM = [1e-4, 1e3];

export const figure = (value) => String(Number(value.toPrecision(4)));

export function levelled(from, to) {
  const [across, down] = [Math.abs(to.x - from.x), Math.abs(to.y - from.y)];
  return { x: across < LEVEL_SLOPE * down ? from.x : to.x, y: down < LEVEL_SLOPE * across ? from.y : to.y };
}

/** Those that were probably taken with it: in its folder, of its size, and of no known scale. */
function siblingsOf(image) {
  const isAlike = (other) => other.folder === image.folder && String(other.size) === String(image.size);
  return store.images.filter((other) => other !== image && other.state === "unscaled" && isAlike(other));
}

/** `pixels` is the length of a line that was drawn. Without one, the person types the size of a pixel. */
export async function calibrateBy(pixels = null) {
  const image = currentImage();
  const siblings = siblingsOf(image);
  const [dialog, length, unit] = ["dialog", "length", "unit"].map((part) => byId(`scale-${part}`));
  const pixelSize = () =>
    Number(((Number(length.value.replace(",", ".")) * unit.value) / (pixels ?? 1)).toPrecision(6));

  dialog.oninput = () => {
    const isBelievable = pixelSize() >= BELIEVABLE_NM[0] && pixelSize() < BELIEVABLE_NM[1];
    length.setCustomValidity(isBelievable ? "" : "Give a number that makes a pixel smaller than 1 µm.");
    const line = pixels ? `The line is ${figure(pixels)} px long. ` : "";
    byId("scale-result").textContent = line + (isBelievable ? `That is ${figure(pixelSize())} nm a pixel.` : "\u00a0");
  };
  dialog.querySelector("form").reset();
  dialog.oninput();
  byId("scale-question").textContent = pixels ? "Line's length" : "Pixel size";
  byId("scale-others-row").hidden = !siblings.length;
  byId("scale-others-row").lastChild.textContent =
    `Also for ${counted(siblings.length, "more image")} in this folder, of this size and unknown scale`;
  Object.assign(byId("scale-remove"), { hidden: !image.calibrated, onclick: () => dialog.close("remove") });

  const answer = await ask(dialog);
  if (!answer) return;
  set({ measuring: false });
  const images = [image, ...(answer === "ok" && byId("scale-others").checked ? siblings : [])];
  const changes = images.map(({ number }) => ({ image: number, pixel_size_nm: answer === "ok" ? pixelSize() : null }));
  await save("change", {
    title: answer === "ok" ? `calibrate ${counted(images.length, "image")}` : "remove a calibration",
    changes,
  });
}

function showPixelSize() {
  const { pixel_size_nm: nm, pixel_size_source: source, state, notes = [] } = currentImage() ?? {};
  const from = source === "corrections" ? "your calibration" : source;
  const text = nm ? `${figure(nm)} nm/px (${from})` : state === "unscaled" ? "Scale unknown" : "";
  Object.assign(byId("pixel-size"), { textContent: text, title: notes.join("\n") });
}

function showScaleBar() {
  const [shown, nm, bar] = [projection(), currentImage()?.pixel_size_nm, byId("scale-bar")];
  bar.hidden = !(shown && nm) || store.measuring; // it may lie over the image's own
  if (bar.hidden) return;
  const most = (LONGEST_BAR * nm) / shown.scale;
  const length = [5, 2, 1].map((digit) => digit * 10 ** Math.floor(Math.log10(most))).find((own) => own <= most);
  bar.firstChild.style.width = `${(length * shown.scale) / nm}px`;
  bar.lastChild.textContent = length < 1000 ? `${figure(length)} nm` : `${length / 1000} µm`;
}

listen(["current", "images"], showPixelSize);
listen(["viewport", "images", "measuring"], showScaleBar);
