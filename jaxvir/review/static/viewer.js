// The micrograph, in OpenSeadragon. Places are in the file's pixels, from the centre of the first.

import { byId } from "./dom.js";
import { announce, currentImage, listen, store } from "./store.js";

const TILE_SIDE = 512;
const ZOOM_STEP = 1.6;
const PAN_STEP = 0.25; // of the view
const LEAST_RADIUS = 22; // on the screen, of a particle that is brought into view

export const viewer = OpenSeadragon({
  id: "viewer",
  drawer: "canvas", // WebGL is slow without a graphics card, as over a remote desktop
  showNavigationControl: false,
  keyboardNavEnabled: false,
  tabIndex: -1,
  animationTime: 0.25,
  blendTime: 0,
  immediateRender: true,
  maxZoomPixelRatio: 12,
  minZoomImageRatio: 0.8,
  zoomPerScroll: 1.35,
  clickDistThreshold: 5,
  clickTimeThreshold: 1000,
  gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: false },
  gestureSettingsTouch: { dblClickToZoom: false },
  gestureSettingsPen: { clickToZoom: false },
});

let opened = null; // the address of the tiles
let whenOpen = null;

function tileSource(address, [width, height]) {
  const maxLevel = Math.ceil(Math.log2(Math.max(width, height)));
  const minLevel = Math.min(maxLevel, Math.log2(TILE_SIDE));
  const getTileUrl = (level, column, row) => `${address}/${maxLevel - level}/${column}/${row}.jpg`;
  return { width, height, tileSize: TILE_SIDE, minLevel, maxLevel, getTileUrl };
}

function showCurrent() {
  const image = currentImage();
  const address = image?.size && store.view === "micrograph" ? `images/${image.number}/${image.picture}/tiles` : null;
  if (address === opened || store.view !== "micrograph") return;
  opened = address;
  viewer.close();
  if (address) viewer.open(tileSource(address, image.size));
  announce("viewport");
}

/** How the image lies on the stage: screen = place * scale + origin. Null while none is open. */
export function projection() {
  const item = viewer.world.getItemAt(0);
  if (!item) return null;
  const bounds = viewer.viewport.getBoundsNoRotate(true);
  const perUnit = viewer.viewport.getContainerSize().x / bounds.width; // the image is one unit wide
  const scale = perUnit / item.getContentSize().x;
  return { scale, x: scale / 2 - bounds.x * perUnit, y: scale / 2 - bounds.y * perUnit };
}

export function placeAt(position) {
  const { scale, x, y } = projection();
  return { x: (position.x - x) / scale, y: (position.y - y) / scale };
}

export const middle = () => placeAt(viewer.viewport.getContainerSize().divide(2));

/** Move only if the particle is hard to see where it is. */
export function reveal(shape) {
  const shown = projection();
  whenOpen = shown ? null : () => reveal(shape);
  if (!shown) return;
  const { viewport } = viewer;
  const size = viewport.getContainerSize();
  const radius = shape.radius ? shape.radius * shown.scale : LEAST_RADIUS;
  const [x, y] = [shape.x * shown.scale + shown.x, shape.y * shown.scale + shown.y];
  if (radius >= LEAST_RADIUS && Math.min(x, y, size.x - x, size.y - y) > radius) return;
  if (radius < LEAST_RADIUS) viewport.zoomTo((viewport.getZoom(true) * 1.5 * LEAST_RADIUS) / radius);
  viewport.panTo(viewer.world.getItemAt(0).imageToViewportCoordinates(shape.x, shape.y));
  viewport.applyConstraints();
}

export const fit = () => viewer.viewport.goHome();
export const zoom = (steps) => viewer.viewport.zoomBy(ZOOM_STEP ** steps).applyConstraints();

export function pan(across, down) {
  const { width, height } = viewer.viewport.getBounds();
  viewer.viewport.panBy(new OpenSeadragon.Point(across * width, down * height).times(PAN_STEP)).applyConstraints();
}

function adjustContrast() {
  const [contrast, brightness] = ["contrast", "brightness"].map((id) => 2 ** byId(id).valueAsNumber);
  const inversion = Number(byId("invert").checked);
  const isPlain = contrast === 1 && brightness === 1 && !inversion;
  byId("viewer").style.filter = isPlain ? "" : `invert(${inversion}) brightness(${brightness}) contrast(${contrast})`;
}

export function nudge(id, steps) {
  byId(id).stepUp(steps);
  adjustContrast();
}

listen(["current", "images", "view"], showCurrent);
viewer.addHandler("update-viewport", () => announce("viewport"));
viewer.addHandler("open", () => whenOpen?.());
for (const id of ["contrast", "brightness", "invert"]) byId(id).addEventListener("input", adjustContrast);
