// The list of classes, and the dialog that chooses or makes one.

import { label } from "./deciding.js";
import { ask, byId, counted, element } from "./dom.js";
import { toast } from "./messages.js";
import { selected } from "./selection.js";
import { DEBRIS, UNIDENTIFIED, colourOf, listen, set, store } from "./store.js";

const KEYS = 9;

const listed = []; // it only grows, so that a class keeps its key
const rows = new Map();

/** For each label in the folder, how many particles are the person's and how many undecided. */
export function totals() {
  const byLabel = new Map();
  for (const { label, yours, open } of store.images.flatMap((image) => image.counts)) {
    const total = byLabel.get(label) ?? { yours: 0, open: 0 };
    byLabel.set(label, { yours: total.yours + yours, open: total.open + open });
  }
  return byLabel;
}

/** Name the selection or, without one, whatever is clicked from now on. */
export function useClass(name) {
  if (store.selection.size) label(selected(), name);
  else if (store.view === "gallery") toast("Select some particles first.");
  else set({ brush: store.brush === name ? null : name, measuring: false });
}

export const useClassNumber = (number) => listed[number - 1] && useClass(listed[number - 1]);

function rowFor(name, key) {
  if (!rows.has(name)) {
    const parts = [
      element("span", { className: "swatch" }),
      element("span", { className: "cut" }, name),
      element("span"),
    ];
    const row = element(
      "button",
      { onclick: () => useClass(name), disabled: name === UNIDENTIFIED },
      element("kbd", {}, key),
      ...parts,
    );
    rows.set(name, row);
  }
  return rows.get(name);
}

function showClasses() {
  const counts = totals();
  const byUse = [...counts].sort(([, first], [, second]) => second.yours - first.yours || second.open - first.open);
  for (const name of [...byUse.map(([name]) => name), ...store.newClasses.keys(), store.brush]) {
    if (name && ![...listed, DEBRIS, UNIDENTIFIED].includes(name)) listed.push(name);
  }
  const keys = [...listed.map((name, row) => [name, row < KEYS ? row + 1 : "·"]), [DEBRIS, "X"], [UNIDENTIFIED, "·"]];
  for (const [place, [name, key]] of keys.entries()) {
    const row = rowFor(name, key);
    const { yours = 0, open = 0 } = counts.get(name) ?? {};
    const family = store.folder.classes.find((own) => own.name === name)?.family;
    row.style.setProperty("--colour", colourOf(name));
    row.lastChild.replaceChildren(
      String(yours),
      element("span", { className: "soft" }, name === DEBRIS ? "" : ` / ${open}`),
    );
    Object.assign(row, { ariaPressed: name === store.brush, title: family ? `${name} (${family})` : name });
    row.hidden = name === UNIDENTIFIED && !open;
    if (byId("classes").children[place] !== row) byId("classes").insertBefore(row, byId("classes").children[place]);
  }
}

export async function chooseName() {
  const [dialog, name, family] = ["name-dialog", "name", "family"].map(byId);
  const { classes, families } = store.folder;
  const typed = () => name.value.trim().toLowerCase();
  const known = () => classes.find((own) => own.name.toLowerCase() === typed());

  function choose(chosen) {
    name.value = chosen;
    name.oninput();
    dialog.close("ok");
  }

  name.oninput = () => {
    const fitting = classes
      .map((own) => own.name)
      .sort()
      .filter((own) => own.toLowerCase().includes(typed()));
    const button = (own) =>
      element("button", { type: "button", className: "cut", tabIndex: -1, onclick: () => choose(own) }, own);
    byId("name-choices").replaceChildren(...fitting.map(button));
    name.setCustomValidity(typed() === UNIDENTIFIED ? "That word is kept for particles without a name." : "");
    family.disabled = Boolean(known()?.is_built_in);
    family.value = known()?.family ?? "";
  };
  name.value = "";
  name.oninput();
  byId("families").replaceChildren(...families.map((own) => element("option", { value: own })));
  byId("name-title").textContent = store.selection.size
    ? `Name ${counted(store.selection.size, "particle")}`
    : "Choose a class to mark";

  if (!(await ask(dialog))) return;
  const chosen = known()?.name ?? (typed() === DEBRIS ? DEBRIS : name.value.trim());
  if (!family.disabled && chosen !== DEBRIS) store.newClasses.set(chosen, family.value.trim());
  if (store.selection.size || store.brush !== chosen) useClass(chosen);
}

listen(["images", "folder", "brush"], showClasses);
