// Teaching and reporting: starting them, and showing how they went.

import { post } from "./api.js";
import { byId, counted, element } from "./dom.js";
import { showGallery } from "./gallery.js";
import { toast } from "./messages.js";
import { allSaved } from "./saving.js";
import { listen, set, store } from "./store.js";
import { sync } from "./sync.js";

const MOST_CHANGES = 6;
const MOST_VERDICTS = 8;
const PANELS = { teach: "teaching", report: "reporting" };

const shown = {}; // by kind, what its panel was last made from
let awaited = null; // the kind of job that this tab started

export async function startJob(kind) {
  await allSaved();
  try {
    await post(`jobs/${kind}`);
    awaited = kind;
    set({ brush: null });
  } catch (error) {
    if (error.message) toast(error.message);
  }
  await sync();
}

const paragraph = (text, className = "") => element("p", { className }, text);
const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));

function changes() {
  const groups = Map.groupBy(
    store.images.flatMap((image) => image.changes),
    ({ was, now }) => JSON.stringify([was, now]),
  );
  const summed = [...groups.values()].map((own) => ({
    ...own[0],
    count: own.reduce((sum, { count }) => sum + count, 0),
  }));
  return summed.sort((first, second) => second.count - first.count);
}

function whatChanged(changed, isSettled) {
  const total = changed.reduce((sum, { count }) => sum + count, 0);
  if (!total) return [paragraph(isSettled ? "No undecided particle changed." : "Naming the particles again…")];
  const item = ({ was, now, count }) =>
    element("li", {}, `${count} ${!was ? `new: ${now}` : now ? `${was} → ${now}` : `${was} dropped`}`);
  return [
    paragraph(`${counted(total, "particle")} changed${isSettled ? "" : " so far"}:`),
    element("ul", {}, ...changed.slice(0, MOST_CHANGES).map(item)),
    element("button", { onclick: () => showGallery({ show: "changed" }) }, "Check the changes"),
  ];
}

function taught({ model, command, progress, notes }, changed, isSettled) {
  const scored = (own) =>
    row("td", own.name, own.particles_right === null ? "–" : `${own.particles_right} of ${own.particles}`);
  return [
    ...whatChanged(changed, isSettled),
    element(
      "table",
      { title: "Each image was named by a model that had not been shown it" },
      row("th", "Your marks", "Named right"),
      ...progress.map(scored),
    ),
    ...progress.filter((own) => own.advice).map((own) => paragraph(`${own.name}: ${own.advice}.`, "warning")),
    ...notes.map((note) => paragraph(note, "warning small")),
    element(
      "details",
      { className: "soft small" },
      element("summary", {}, "The model is saved"),
      paragraph(`In ${model}. To use it:`),
      element("code", {}, command),
    ),
  ];
}

function reported({ file, link, verdicts }) {
  const href = `report/${link.split("/").map(encodeURIComponent).join("/")}`;
  return [
    element("p", {}, element("a", { href, target: "_blank" }, "Open the report")),
    ...verdicts
      .slice(0, MOST_VERDICTS)
      .map(({ specimen, conclusion }) =>
        element("p", { className: "small" }, element("b", {}, specimen), ` ${conclusion}`),
      ),
    paragraph(`Saved as ${file}. Click Report again after more corrections.`, "soft small"),
  ];
}

function showJob(job) {
  const isTaught = job.kind === "teach" && job.state === "done";
  const more = isTaught ? [changes(), store.images.every((image) => image.state !== "waiting")] : [];
  const [panel, facts] = [byId(PANELS[job.kind]), JSON.stringify([job, more])];
  if (shown[job.kind]?.number !== job.number) panel.hidden = false;
  if (shown[job.kind]?.facts === facts) return;
  shown[job.kind] = { number: job.number, facts };

  const title = { teach: job.state === "done" ? "Taught" : "Teaching", report: "Report" }[job.kind];
  const content = {
    running: () => [element("progress"), paragraph(job.message, "soft")],
    failed: () => [paragraph(job.message, "warning")],
    done: () => (isTaught ? taught : reported)(job.result, ...more),
  }[job.state]();
  const hide = element("button", { className: "plain", onclick: () => (panel.hidden = true) }, "Hide");
  panel.replaceChildren(element("h2", {}, title, hide), ...content);
  if (awaited !== job.kind) return;
  panel.parentElement.prepend(panel);
  panel.parentElement.scrollTop = 0;
  if (job.state !== "running") awaited = null;
}

function showJobs() {
  const jobs = Object.values(store.folder.jobs);
  for (const kind in PANELS) byId(kind).disabled = jobs.some((job) => job.state === "running");
  byId("welcome").hidden = jobs.length > 0 || store.folder.is_taught;
  jobs.forEach(showJob);
}

listen(["folder", "images"], showJobs);
