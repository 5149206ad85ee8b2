// Which marks the next command is about.

import { announce, listen, located, marksInView, set, store } from "./store.js";

export const selected = () => [...store.selection.values()];

export function select(marks) {
  set({ selection: new Map(marks.map((mark) => [mark.key, mark])) });
}

export function toggle(mark) {
  if (!store.selection.delete(mark.key)) store.selection.set(mark.key, mark);
  announce("selection");
}

/** A place where nothing is marked. Giving it a label adds a particle there. */
export function spotAt({ x, y }) {
  return located({ shape: { x, y, label: "" }, standing: "spot" }, store.current);
}

listen(["marks", "tiles"], () => {
  const current = selected().map((mark) => (mark.standing === "spot" ? mark : marksInView().get(mark.key)));
  select(current.filter(Boolean));
});
