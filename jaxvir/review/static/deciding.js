// The person's decisions, as operations for the server.

import { ask, byId, counted } from "./dom.js";
import { moveOnInGallery } from "./gallery.js";
import { toast } from "./messages.js";
import { moveOnFrom, openImage, showPlace } from "./navigating.js";
import { save } from "./saving.js";
import { DEBRIS, UNIDENTIFIED, announce, currentImage, isNamed, isOpen, store } from "./store.js";

const asDecision = ({ shape }, label = shape.label) => ({ x: shape.x, y: shape.y, label });

function byImage(marks, change) {
  return [...Map.groupBy(marks, (mark) => mark.image)].map(([image, own]) => ({ image, ...change(own) }));
}

function send(title, marks, change) {
  const saved = save("change", {
    title,
    changes: byImage(marks, change),
    families: Object.fromEntries(store.newClasses),
  });
  (store.view === "gallery" ? moveOnInGallery : moveOnFrom)(marks);
  return saved;
}

export async function label(marks, name) {
  if (!marks.length) return;
  const particles = counted(marks.length, "particle");
  const title = name === DEBRIS ? `reject ${particles}` : `name ${particles} ${name}`;
  const spots = marks.filter((mark) => mark.standing === "spot");
  for (const spot of spots) store.clicked.add(spot);
  const saved = await send(title, marks, (own) => ({ decide: own.map((mark) => asDecision(mark, name)) }));
  for (const spot of spots) store.clicked.delete(spot);
  if (spots.length) announce("clicked");
  if (saved && name !== DEBRIS) store.newClasses.delete(name);
}

/** The label is the one that the person saw, whatever a teaching has made of it since. */
export function accept(marks) {
  const named = marks.filter(isNamed);
  const unnamed = marks.filter((mark) => mark.shape.label === UNIDENTIFIED).length;
  if (named.length)
    send(`accept ${counted(named.length, "particle")}`, named, (own) => ({
      decide: own.map((mark) => asDecision(mark)),
    }));
  if (unnamed) toast(`${counted(unnamed, "particle")} without a name can only be named or rejected.`);
}

export function withdraw(marks) {
  const decided = marks.filter((mark) => mark.standing === "decided");
  const change = (own) => ({ withdraw: own.map(({ shape }) => [shape.x, shape.y]) });
  if (decided.length) send(`take back ${counted(decided.length, "decision")}`, decided, change);
}

/** The named finds to accept, as the others become debris; or null, if the person thinks better of it. */
async function acceptedOnCompleting() {
  const open = [...store.marks.values()].filter(isOpen);
  const named = open.filter(isNamed);
  if (!open.length) return [];
  const unnamed =
    named.length && open.length > named.length ? `, ${open.length - named.length} of them unidentified` : "";
  byId("complete-question").textContent = `It still has ${counted(open.length, "undecided find")}${unnamed}.`;
  Object.assign(byId("complete-accept"), { textContent: `Accept the ${named.length} named`, hidden: !named.length });
  const answer = ask(byId("complete-dialog"));
  byId("complete-accept").focus();
  return { accept: named, debris: [] }[await answer] ?? null;
}

export async function toggleComplete() {
  const { number: image, complete } = currentImage();
  const accepted = complete ? [] : await acceptedOnCompleting();
  if (!accepted) return;
  const changes = [{ image, complete: !complete, decide: accepted.map((mark) => asDecision(mark)) }];
  await save("change", { title: `mark an image ${complete ? "incomplete" : "complete"}`, changes });
}

/** `direction` is "undo" or "redo". What it changed is brought into view. */
export async function retrace(direction) {
  const step = await save(direction);
  if (!step) return;
  toast(
    step.title ? `${direction === "undo" ? "Undone" : "Redone"}: ${step.title}.` : `There is nothing to ${direction}.`,
  );
  if (store.view !== "micrograph" || !step.images.length) return;
  if (step.places.length === 1) showPlace(step.places[0]);
  else if (!step.images.includes(store.current)) openImage(step.images[0]);
}
