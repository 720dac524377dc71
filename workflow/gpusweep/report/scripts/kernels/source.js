// A kernel's source lines, or its instructions, with what was measured on each.

import { dataTable, h } from "../dom.js";
import { link } from "../router.js";
import { number, percent } from "../units.js";
import { note } from "./sides.js";

const MOST_LINES = 300;

/** Accesses over the fewest that would do, where that is noticeably more than 1. */
function waste(value) {
  const kinds = [
    ["global_sectors", "sectors"],
    ["shared_wavefronts", "passes"],
  ];
  const found = kinds.flatMap(([column, noun]) => {
    const times = value(column) / value(`${column}_ideal`);
    return Number.isFinite(times) && times > 1.05 ? [`${d3.format(".2~r")(times)}× ${noun}`] : [];
  });
  return [...found, ...(value("local_sectors") ? ["local memory"] : [])];
}

function listing({ profile, data, colour, role }, table, paired) {
  const frame = data.frames.get(table);
  const all = frame?.find("launch", profile.launch) ?? [];
  if (!all.length) return null;
  const weight = d3.sum(all, (row) => frame.value("samples", row)) ? "samples" : "executed";
  const total = d3.sum(all, (row) => frame.value(weight, row));
  const hottest = new Set(d3.sort(all, (row) => -frame.value(weight, row)).slice(0, MOST_LINES));
  const severalFiles = new Set(all.map((row) => frame.value("file", row))).size > 1;
  const cells = (row) => {
    const value = (column) => frame.value(column, row);
    const share = total && value(weight) !== null ? value(weight) / total : null;
    const line = severalFiles ? `${value("file")}:${value("line")}` : value("line");
    const style = `--share: ${share}; --colour: var(${colour})`;
    return [
      table === "instructions" ? value("address").toString(16).padStart(4, "0") : line,
      [
        h(
          "span",
          { class: "name" },
          value("source") ?? value("sass") ?? value("file") ?? "unknown file",
        ),
        waste(value).map((text) => [" ", h("span", { class: "badge warn" }, text)]),
      ],
      share ? [percent(share), " ", h("span", { class: "bar", style })] : "",
      value("top_stall")?.replaceAll("_", " "),
      value("executed") === null ? "" : number(value("executed")),
    ];
  };
  const columns = [
    ["Line", "place"],
    ["Code", "code"],
    [weight === "samples" ? "Samples" : "Share", "number"],
    ["Main stall", "stall"],
    ["Executed", "number"],
  ];
  const whole = h("a", { href: link("tables", data.key, { table }) }, "The table");
  const cut = all.length > MOST_LINES && [
    `The ${MOST_LINES} hottest of ${number(all.length)}. `,
    whole,
    " has all.",
  ];
  return h(
    "div",
    { class: "source" },
    paired && h("h3", {}, `${role}: ${profile.name}`),
    dataTable(columns, all.filter((row) => hottest.has(row)).map(cells)),
    note(cut),
  );
}

export function source(sides) {
  const listings = (table) =>
    sides.map((side) => listing(side, table, sides.length > 1)).filter(Boolean);
  const [lines, instructions] = [listings("source_lines"), listings("instructions")];
  const missing = instructions.length
    ? "No source lines. Compile with -lineinfo, and profile with --import-source yes."
    : "Not collected. It needs an .ncu-rep with the SourceCounters section.";
  return h(
    "section",
    { "aria-label": "Source" },
    h("h2", {}, "Source ", h("small", {}, "Where the warps were found")),
    lines.length ? h("div", { class: "columns" }, lines) : h("p", { class: "empty" }, missing),
    instructions.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "Machine instructions"),
        h("div", { class: "columns" }, instructions),
      ),
  );
}
