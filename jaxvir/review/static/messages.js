// A passing word on what was done, and a lasting one on what went wrong.

import { byId, element } from "./dom.js";

const TOAST_MS = 3500;
let hiding;

export function toast(text) {
  Object.assign(byId("toast"), { textContent: text, hidden: false });
  clearTimeout(hiding);
  hiding = setTimeout(() => (byId("toast").hidden = true), TOAST_MS);
}

export function alarm(text) {
  if (!byId("alarm").hidden && byId("alarm").firstChild.data === text) return;
  byId("alarm").replaceChildren(text, element("button", { onclick: endAlarm }, "Dismiss"));
  byId("alarm").hidden = false;
}

export function endAlarm() {
  byId("alarm").hidden = true;
}
