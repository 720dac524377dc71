// The Tables page: choose a table, then search, group, pick columns and export.

import { button, download, fill, h } from "../dom.js";
import { heading, readable } from "../frame.js";
import { link, remember } from "../router.js";
import { isOnTimeline } from "../timeline/kinds.js";
import { counted, duration, number } from "../units.js";
import { load, onViewPage } from "../views.js";
import { FORMATS } from "./formats.js";
import { Grid } from "./grid.js";
import { filterRows, groupRows } from "./query.js";

const page = document.getElementById("page-tables");
const part = (name) => page.querySelector(`[data-part="${name}"]`);

const menu = page.querySelector(".menu");

// Ids that only join tables, and long forms of a name, start hidden.
const HIDDEN = ["demangled_name", "end_ns", "context", "call", "stack", "range"];
HIDDEN.push("parent", "color", "identifier", "graph_node", "launch_type");
const hiddenColumns = new Map();

let data; // The view that is shown.
let frame; // Its table that is shown.
let grid;
let opened; // The group whose rows are shown, in words.
let ungrouped; // While rows are grouped: the rows and the filters that were shown before.

function rowLink(row) {
  if (isOnTimeline(frame, row)) {
    const href = link("timeline", data.key, { table: frame.name, row });
    const onclick = () => remember("tables", data.key, { table: frame.name, row });
    return h("a", { href, onclick }, "Timeline");
  }
  if (!frame.has("launch")) return null;
  const href = link("kernels", data.key, { launch: frame.value("launch", row) });
  return h("a", { href }, "Kernel");
}

function columnChoices(shownFrame, hidden) {
  const choice = (name) => {
    const onchange = (event) => {
      hidden[event.target.checked ? "delete" : "add"](name);
      grid.table.toggleColumn(name);
    };
    const box = h("input", { type: "checkbox", checked: !hidden.has(name), onchange });
    return h("label", {}, box, heading(name));
  };
  return [...shownFrame.columns.keys()].map(choice);
}

async function draw(options, describe) {
  if (!hiddenColumns.has(frame.name)) hiddenColumns.set(frame.name, new Set(HIDDEN));
  const hidden = options.frame === frame ? hiddenColumns.get(frame.name) : new Set();
  const onRows = (rows, unreadable) => {
    part("status").textContent = unreadable
      ? `${heading(unreadable.field)} needs a number or a comparison, such as "> 5 us" or "<= 1 MiB".`
      : describe(rows);
  };
  const previous = grid;
  await previous?.ready; // Tabulator cannot be destroyed while it is being built.
  if (grid !== previous) return draw(options, describe);
  grid?.table.destroy();
  grid = new Grid(part("grid"), { search: "", hidden, onRows, ...options });
  fill(part("columns"), columnChoices(options.frame, hidden));
  await grid.ready;
}

function showRows({ source = frame.all(), scope = "", ...options }) {
  opened = scope;
  ungrouped = null;
  part("group").value = "";
  part("search").value = options.search ?? "";
  const linked = isOnTimeline(frame) || frame.has("launch");
  const everything = button("Show every row", () => showRows({}));
  fill(part("scope"), scope && [h("span", { class: "badge name" }, scope), everything]);
  const describe = (rows) =>
    `${rows.length < frame.length ? `${number(rows.length)} of ` : ""}${counted(frame.length, "row")}`;
  return draw({ frame, source, action: linked && rowLink, ...options }, describe);
}

function showGroups(name) {
  ungrouped ??= { source: grid.source, filters: grid.table.getHeaderFilters() };
  const search = part("search").value;
  if (!name) return showRows({ ...ungrouped, scope: opened, search });
  const rows = filterRows(frame, ungrouped.source, ungrouped.filters, search);
  const groups = groupRows(frame, rows, name);
  const open = (group) => {
    const scope = `${heading(name)}: ${readable(name, groups.value(name, group))}`;
    const onclick = () => showRows({ source: Uint32Array.from(groups.members[group]), scope });
    return button("Rows", onclick, { class: "link" });
  };
  const sort = [{ column: groups.has("total_ns") ? "total_ns" : "count", dir: "desc" }];
  const describe = (kept) => `${counted(kept.length, "group")} of ${counted(rows.length, "row")}`;
  return draw({ frame: groups, source: groups.all(), sort, action: open }, describe);
}

async function save({ extension, write }) {
  const caption = `${heading(frame.name)} of ${data.label}. Times are profiled.`;
  try {
    const blob = await write(grid.frame, grid.rows, grid.shown, caption);
    download(`${frame.name}.${extension}`, blob);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    part("status").textContent = error.message;
  }
}

function tableList() {
  const entry = (each) =>
    h(
      "a",
      {
        href: link("tables", data.key, { table: each.name }),
        "aria-current": each === frame && "true",
      },
      heading(each.name),
      h("span", { class: "muted" }, number(each.length)),
    );
  return [...data.frames.values()].map(entry);
}

part("search").addEventListener("input", (event) =>
  ungrouped ? showGroups(part("group").value) : grid.setSearch(event.target.value),
);
part("group").addEventListener("change", (event) => showGroups(event.target.value));
addEventListener("pointerdown", ({ target }) => {
  if (!menu.contains(target)) menu.open = false;
});
menu.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") menu.open = false;
});
part("formats").append(...FORMATS.map((format) => button(format.label, () => save(format))));

onViewPage("tables", {}, async ({ view, query }) => {
  data = await load(view);
  const kept = query.size === 0 && data.frames.get(frame?.name);
  if (kept && kept === frame) return; // Back from another tab: the filters stay.
  frame = data.frames.get(query.get("table")) ?? (kept || data.frames.values().next().value);
  fill(part("list"), tableList());
  part("table").hidden = !frame;
  if (!frame) return;
  const merged =
    frame.slot && `Merged: each row stands for the like events of ${duration(frame.slot)}.`;
  fill(part("doc"), frame.doc.replaceAll("`", ""), " ", merged && h("strong", {}, merged));
  const option = (name) => h("option", { value: name }, heading(name));
  const groupable = [...frame.columns.keys()].filter((name) => !/_ns$|^count$/.test(name));
  fill(part("group"), h("option", { value: "" }, "nothing"), groupable.map(option));
  const row = Number(query.get("row") ?? NaN);
  await showRows({
    marked: Number.isInteger(row) && row >= 0 && row < frame.length ? row : null,
    search: query.get("filter") ?? "",
  });
});
