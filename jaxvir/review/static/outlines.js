// The marks, on a canvas over the micrograph. Like ones share a path, and small ones lose corners, so thousands are quick.

import { byId } from "./dom.js";
import { DEBRIS, colourOf, isYours, listen, store } from "./store.js";
import { projection } from "./viewer.js";

// In the screen's pixels.
export const CLICK_RADIUS = 9; // of the ring round a particle of unknown size
const EDGE_LENGTH = 4;
const LEAST_DASHED_RADIUS = 7;
const LEAST_NAMED_RADIUS = 12;

const MOST_NAMED = 60;
const MOST_SHADOWED = 600;
const MOST_REDRAWN = 250; // at every frame; more are moved as they are, and redrawn now and then
const REDRAW_MS = 250;
const SHADOW = "#000000a0";

const canvas = byId("outlines");
const pen = canvas.getContext("2d");
let sketch = null; // a box or a line that is being dragged, between two places
let drawn = null; // how the image lay at the last drawing, if that held too many marks to repeat
let redrawing = null;

/** The furthest from its centre that a mark goes, in the file's pixels. */
export function reachOf(mark) {
  const { x, y, outline = [], trace = [], radius = 0 } = mark.shape;
  mark.reach ??= [...outline, ...trace].reduce((most, [u, v]) => Math.max(most, Math.hypot(u - x, v - y)), radius);
  return mark.reach;
}

function addShape(path, mark, { scale, x: left, y: top }) {
  const { x, y, outline, trace, radius, filament } = mark.shape;
  const points = outline ?? (filament && trace);
  if (points) {
    const corners = Math.max(6, (2 * Math.PI * reachOf(mark) * scale) / EDGE_LENGTH);
    const step = Math.max(1, Math.floor(points.length / corners));
    path.moveTo(points[0][0] * scale + left, points[0][1] * scale + top);
    for (let row = step; row < points.length; row += step)
      path.lineTo(points[row][0] * scale + left, points[row][1] * scale + top);
    if (outline) path.lineTo(points[0][0] * scale + left, points[0][1] * scale + top);
  } else {
    const ring = radius ? radius * scale : CLICK_RADIUS;
    path.moveTo(x * scale + left + ring, y * scale + top);
    path.arc(x * scale + left, y * scale + top, ring, 0, 2 * Math.PI);
  }
}

function addCross(path, { shape }, shown) {
  const [x, y] = [shape.x * shown.scale + shown.x, shape.y * shown.scale + shown.y];
  const arm = Math.min(7, shape.radius ? 0.5 * shape.radius * shown.scale : 4);
  for (const slope of [1, -1]) {
    path.moveTo(x - arm, y - slope * arm);
    path.lineTo(x + arm, y + slope * arm);
  }
}

function stroke(path, colour, width, { dashed = false, shadowed = true } = {}) {
  pen.setLineDash(dashed ? [6, 4] : []);
  for (const [strokeStyle, lineWidth] of [...(shadowed ? [[SHADOW, width + 2]] : []), [colour, width]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
  }
}

function drawShapes(marks, shown) {
  const shadowed = marks.length <= MOST_SHADOWED;
  const isDashed = (mark) => shadowed && !isYours(mark) && reachOf(mark) * shown.scale >= LEAST_DASHED_RADIUS;
  for (const alike of Map.groupBy(marks, (mark) => `${isYours(mark)} ${isDashed(mark)} ${mark.shape.label}`).values()) {
    const [first] = alike;
    const path = new Path2D();
    for (const mark of alike) addShape(path, mark, shown);
    if (first.shape.label === DEBRIS) for (const mark of alike) addCross(path, mark, shown);
    const isBold = isYours(first) && first.shape.label !== DEBRIS;
    stroke(path, colourOf(first.shape.label), (isBold ? 2 : 1) * (shadowed ? 1.5 : 1), {
      dashed: isDashed(first),
      shadowed,
    });
  }
}

function drawNames(marks, shown) {
  Object.assign(pen, {
    font: "600 12px system-ui, sans-serif",
    textAlign: "center",
    strokeStyle: "#000",
    lineWidth: 3,
  });
  pen.setLineDash([]);
  for (const mark of marks) {
    const { x, y, label, outline, radius, filament } = mark.shape;
    if (label === DEBRIS || (radius && radius * shown.scale < LEAST_NAMED_RADIUS)) continue;
    const top =
      outline && !filament ? Math.min(...outline.map((point) => point[1])) : y - (radius ?? CLICK_RADIUS / shown.scale);
    const text = [
      isYours(mark) ? `✓ ${label}` : label,
      x * shown.scale + shown.x,
      Math.max(12, top * shown.scale + shown.y - 6),
    ];
    pen.fillStyle = colourOf(label);
    pen.strokeText(...text);
    pen.fillText(...text);
  }
}

/** The four corners of a square round it, which catch the eye and hide nothing. */
function addCorners(path, mark, shown) {
  const [x, y] = [mark.shape.x * shown.scale + shown.x, mark.shape.y * shown.scale + shown.y];
  const half = ((mark.shape.filament ? mark.shape.radius : reachOf(mark)) * shown.scale || CLICK_RADIUS) + 4;
  for (const [across, down] of [
    [-half, -half],
    [-half, half],
    [half, -half],
    [half, half],
  ]) {
    path.moveTo(x + 0.6 * across, y + down);
    path.lineTo(x + across, y + down);
    path.lineTo(x + across, y + 0.6 * down);
  }
}

function drawSelection(marks, shown) {
  const path = new Path2D();
  const shadowed = marks.length <= MOST_SHADOWED;
  for (const mark of marks) addShape(path, mark, shown);
  if (shadowed) for (const mark of marks) addCorners(path, mark, shown);
  stroke(path, "#fff", shadowed ? 2 : 1, { shadowed });
}

function drawSketch({ from, to, isLine }, { scale, x, y }) {
  const [left, top, right, bottom] = [from.x * scale + x, from.y * scale + y, to.x * scale + x, to.y * scale + y];
  const path = new Path2D();
  if (isLine) {
    const across = Math.atan2(bottom - top, right - left) + Math.PI / 2;
    const [u, v] = [10 * Math.cos(across), 10 * Math.sin(across)];
    const ends = [
      [left, top],
      [right, bottom],
    ].map(([x, y]) => `M${x - u},${y - v}L${x + u},${y + v}`);
    path.addPath(new Path2D(`M${left},${top}L${right},${bottom}${ends.join("")}`));
  } else {
    path.rect(left, top, right - left, bottom - top);
  }
  stroke(path, "#ffe14d", 1.5);
}

function draw() {
  clearTimeout(redrawing);
  [drawn, redrawing, canvas.style.transform] = [null, null, ""];
  const { clientWidth: width, clientHeight: height } = canvas;
  const [columns, rows] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.lineJoin = "bevel";
  const shown = projection();
  if (!shown || store.view !== "micrograph") return;

  function isInSight(mark) {
    const [x, y] = [mark.shape.x * shown.scale + shown.x, mark.shape.y * shown.scale + shown.y];
    return Math.min(x, y, width - x, height - y) > -reachOf(mark) * shown.scale - CLICK_RADIUS;
  }

  if (byId("show-outlines").checked) {
    const marks = [...store.marks.values()].filter(isInSight);
    drawShapes(marks, shown);
    drawShapes(
      [...store.clicked].filter((spot) => spot.image === store.current),
      shown,
    );
    drawSelection([...store.selection.values()].filter(isInSight), shown);
    if (marks.length <= MOST_NAMED) drawNames(marks, shown);
    if (marks.length > MOST_REDRAWN) drawn = shown;
  }
  if (sketch) drawSketch(sketch, shown);
}

function follow() {
  const shown = projection();
  if (!drawn || !shown) return draw();
  const zoom = shown.scale / drawn.scale;
  canvas.style.transform = `translate(${shown.x - zoom * drawn.x}px, ${shown.y - zoom * drawn.y}px) scale(${zoom})`;
  redrawing ??= setTimeout(draw, REDRAW_MS);
}

export function showSketch(shape) {
  sketch = shape;
  draw();
}

listen(["viewport"], follow);
listen(["marks", "selection", "clicked", "folder"], draw);
byId("show-outlines").addEventListener("input", draw);
