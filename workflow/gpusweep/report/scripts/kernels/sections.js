// What the kernel page says about throughput, memory, occupancy, stalls and balance.

import { h } from "../dom.js";
import { known, number, percent, rate, size } from "../units.js";
import { activity, roofline } from "./charts.js";
import { bars, NOT_COLLECTED, notCollected, note } from "./sides.js";

const MOST_STALLS = 6;
const RESOURCES = {
  registers: "Registers",
  shared: "Shared memory",
  warps: "Warps",
  blocks: "Block slots",
  barriers: "Barriers",
};

function throughput(sides) {
  const pipes = Object.keys(sides.at(-1).profile.throughput.pipes).slice(0, 2);
  return bars(sides, [
    { label: "Compute", note: "the busiest part of the SMs", value: (p) => p.throughput.compute },
    { label: "Memory", note: "its busiest part", value: (p) => p.throughput.memory },
    { label: "Instruction issue", note: "while an SM has work", value: (p) => p.throughput.issue },
    { label: "Tensor cores", value: (p) => p.throughput.tensor },
    ...pipes.map((pipe) => ({ label: `Pipeline ${pipe}`, value: (p) => p.throughput.pipes[pipe] })),
    { label: "Lanes at work", note: "in an average instruction", value: (p) => p.warp_efficiency },
  ]);
}

function level(sides, name, measures) {
  const values = (value, format) =>
    sides.map(({ profile, colour, role }) => {
      const amount = value(profile.throughput);
      const style = `--colour: var(${colour})`;
      const mark = sides.length > 1 && h("i", { class: "swatch", style });
      return h("dd", { title: role }, mark, known(amount) ? format(amount) : NOT_COLLECTED);
    });
  const measure = ([label, value, format = percent]) =>
    h("div", {}, h("dt", {}, label), values(value, format));
  return h("li", {}, h("strong", {}, name), h("dl", {}, measures.map(measure)));
}

function memory(sides) {
  const parts = ["l1", "l2", "dram", "l1_hit_rate", "l2_hit_rate"];
  if (!sides.some(({ profile }) => parts.some((part) => known(profile.throughput[part]))))
    return null;
  return [
    h(
      "ol",
      { class: "hierarchy" },
      level(sides, "L1 and shared", [
        ["Hit rate", (t) => t.l1_hit_rate],
        ["Of its peak", (t) => t.l1],
      ]),
      level(sides, "L2", [
        ["Hit rate", (t) => t.l2_hit_rate],
        ["Of its peak", (t) => t.l2],
      ]),
      level(sides, "DRAM", [
        ["Traffic", (t) => t.dram_bytes_per_s, rate],
        ["Of its peak", (t) => t.dram],
      ]),
    ),
    bars(sides, [
      {
        label: "Coalescing",
        note: "ideal over actual sectors",
        value: (p) => p.coalescing?.efficiency,
        missing: (p) => p.coalescing && "none",
      },
      {
        label: "Shared accesses",
        note: "ideal over actual passes",
        value: (p) => p.bank_conflicts?.efficiency,
        missing: (p) => p.bank_conflicts && "none",
      },
      { label: "Local memory", note: "spills, of L1's traffic", value: (p) => p.spills?.share },
    ]),
  ];
}

function occupancy(sides) {
  const warps = bars(sides, [
    {
      label: "Theoretical",
      note: "of the warps that an SM holds",
      value: (p) => p.occupancy.theoretical,
    },
    { label: "Achieved", value: (p) => p.occupancy.achieved },
  ]);
  const { limited_by, steps } = sides.at(-1).profile.occupancy;
  const most = d3.max(
    sides.flatMap(({ profile }) => Object.values(profile.occupancy.block_limits)),
  );
  const limit = ([resource, label]) => ({
    label: limited_by.includes(resource)
      ? [label, " ", h("span", { class: "badge warn" }, "limit")]
      : label,
    value: (p) => p.occupancy.block_limits[resource],
    format: number,
    most,
  });
  const limits = bars(sides, Object.entries(RESOURCES).map(limit));
  const cut = ({ resource, at_most, occupancy: share }) =>
    `${resource === "shared" ? `${size(at_most)} of shared memory` : `${at_most} registers`} would allow ${percent(share)}.`;
  if (!warps && !limits) return null;
  return [
    warps,
    limits && [h("h3", {}, "Blocks to an SM that each resource allows"), limits],
    note(steps.slice(0, 3).map(cut).join(" ")),
  ];
}

function stalls(sides) {
  const all = d3.sort(
    sides.flatMap(({ profile }) => profile.stalls),
    (stall) => -stall.share,
  );
  const row = ([reason, [{ meaning }]]) => ({
    label: reason.replaceAll("_", " "),
    note: meaning,
    value: (p) =>
      p.stalls.find((stall) => stall.reason === reason)?.share ?? (p.stalls.length ? 0 : null),
  });
  return bars(
    sides,
    d3
      .groups(all, (stall) => stall.reason)
      .slice(0, MOST_STALLS)
      .map(row),
  );
}

function life(sides) {
  const chart = activity(sides);
  const spread = bars(sides, [
    { label: "Busiest SM", value: (p) => p.balance.active_max },
    { label: "Least busy SM", value: (p) => p.balance.active_min },
    { label: "Average SM", value: (p) => p.balance.active_mean },
  ]);
  return (chart || spread) && [chart ?? note("Activity over time was not sampled."), spread];
}

const SECTIONS = [
  ["Roofline", "Arithmetic against the roofs of this GPU", roofline],
  ["Throughput", "Share of each part's peak", throughput],
  ["Memory hierarchy", "From the SMs out to device memory", memory],
  ["Occupancy", "How many warps an SM keeps at hand", occupancy],
  ["Stalls", "What warps spent their time on", stalls],
  ["Activity", "How evenly the work filled the GPU", life],
];

export function sections(sides) {
  const section = ([title, about, draw]) =>
    h(
      "section",
      { "aria-label": title },
      h("h2", {}, title, " ", h("small", {}, about)),
      draw(sides) ?? notCollected(),
    );
  return h("div", { class: "columns" }, SECTIONS.map(section));
}
