// Sending the person's actions, one at a time and in order. The page shows an action only once it is on the disk.

import { Unreachable, post } from "./api.js";
import { byId } from "./dom.js";
import { alarm } from "./messages.js";
import { sync } from "./sync.js";

let queue = Promise.resolve();
let unsaved = 0;

/** Resolves to the server's answer, or to null if it failed. */
export async function save(path, content) {
  unsaved += 1;
  byId("saving").textContent = "Saving…";
  const answer = await (queue = queue
    .then(() => post(path, content))
    .catch((error) => {
      if (!(error instanceof Unreachable)) alarm(`Not saved. ${error.message}`);
      return null;
    }));
  await sync();
  unsaved -= 1;
  if (!unsaved || !answer) byId("saving").textContent = answer ? "Saved" : "Not saved";
  return answer;
}

export const allSaved = () => queue;

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
