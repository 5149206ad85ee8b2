// Start: each module that is imported here looks after its own part of the page.

import "./commands.js";
import "./image_list.js";
import "./panels.js";
import { imagesInOrder, openImage } from "./navigating.js";
import { store } from "./store.js";
import { sync } from "./sync.js";

await sync();
if (store.folder) {
  const images = imagesInOrder();
  const isWanted = (image) => `#${encodeURIComponent(image.name)}` === location.hash;
  openImage((images.find(isWanted) ?? images.find((image) => !image.problem) ?? images[0]).number);
}
