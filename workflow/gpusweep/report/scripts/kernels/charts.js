// The roofline, and activity over the kernel's life.

import { duration, instant, percent, rate, significant } from "../units.js";
import { note } from "./sides.js";

const [WIDTH, HEIGHT] = [520, 260];
const MARGIN = { top: 14, right: 16, bottom: 42, left: 66 };
const ACROSS = [MARGIN.left, WIDTH - MARGIN.right];
const UP = [HEIGHT - MARGIN.bottom, MARGIN.top];

function chart(description, bottom, left, [bottomTitle, leftTitle]) {
  const svg = d3.create("svg").attr("class", "chart").attr("viewBox", [0, 0, WIDTH, HEIGHT]);
  svg.attr("role", "img").attr("aria-label", description);
  const axis = (drawn, size) => drawn.tickSize(-size).tickSizeOuter(0).tickPadding(7);
  svg
    .append("g")
    .attr("transform", `translate(0,${UP[0]})`)
    .call(axis(bottom, UP[0] - UP[1]));
  svg
    .append("g")
    .attr("transform", `translate(${ACROSS[0]})`)
    .call(axis(left, ACROSS[1] - ACROSS[0]));
  svg.selectAll("g").attr("font-family", null).attr("font-size", null);
  const title = (text) => svg.append("text").attr("text-anchor", "middle").text(text);
  title(bottomTitle)
    .attr("x", d3.mean(ACROSS))
    .attr("y", HEIGHT - 5);
  title(leftTitle).attr("transform", `translate(11,${d3.mean(UP)}) rotate(-90)`);
  return svg;
}

function powersOfTen(scale) {
  const [low, high] = scale.domain().map((value) => Math.floor(Math.log10(value) + 1e-9));
  return d3.range(low, high + 1, Math.ceil((high - low) / 7)).map((power) => 10 ** power);
}

const operation = (precision) => (precision.includes("int") ? "OP" : "FLOP");

function drawRoof(svg, x, y, { bandwidth, precision, peak_ops_per_s: peak }) {
  const [left, right] = x.domain();
  const lowest = Math.max(left, y.domain()[0] / bandwidth);
  const corners = [
    [lowest, lowest * bandwidth],
    [peak / bandwidth, peak],
    [right, peak],
  ];
  svg
    .append("path")
    .attr("class", "roof")
    .attr(
      "d",
      d3.line(
        ([at]) => x(at),
        ([, height]) => y(height),
      )(corners),
    );
  const text = svg
    .append("text")
    .attr("text-anchor", "end")
    .attr("x", ACROSS[1] - 4);
  text.attr("y", y(peak) - 4).text(`${precision} ${rate(peak, operation(precision))}`);
}

function drawPoint(svg, x, y, { side, precision, ops_per_byte, ops_per_s, attainable_ops_per_s }) {
  const [cx, cy] = [x(ops_per_byte), y(ops_per_s)];
  const isBaseline = side.role === "Baseline";
  const mark = svg
    .append("path")
    .attr("class", "point")
    .attr("transform", `translate(${cx},${cy})`);
  mark.attr("d", d3.symbol(isBaseline ? d3.symbolSquare : d3.symbolCircle, 95)());
  mark.style("fill", `var(${side.colour})`);
  mark
    .append("title")
    .text(`${rate(ops_per_s, operation(precision))}, ${significant(ops_per_byte)} to a byte`);
  const reached = attainable_ops_per_s
    ? `, ${percent(ops_per_s / attainable_ops_per_s)} of its roof`
    : "";
  const flip = cx > WIDTH * 0.7;
  const text = svg
    .append("text")
    .attr("class", "callout")
    .attr("text-anchor", flip ? "end" : "start");
  text
    .attr("x", cx + (flip ? -10 : 10))
    .attr("y", cy + (isBaseline ? 18 : 6))
    .text(precision + reached);
}

export function roofline(sides) {
  const all = sides.flatMap((side) => {
    const bandwidth = side.profile.throughput.dram_peak_bytes_per_s;
    return bandwidth ? side.profile.roofline.map((point) => ({ ...point, side, bandwidth })) : [];
  });
  if (!all.length) return null;
  const points = all.filter((point) => point.ops_per_s > 0 && point.ops_per_byte > 0);
  // Clocks move the peaks a little between launches: one roof for each precision is enough.
  const used = points.length ? points : all.slice(-1);
  const roofs = [...new Map(used.map((point) => [point.precision, point])).values()];
  const ridges = roofs.map((roof) => roof.peak_ops_per_s / roof.bandwidth);
  const [least, most] = d3.extent([...points.map((point) => point.ops_per_byte), ...ridges]);
  const x = d3.scaleLog([Math.min(least / 2, 0.1), most * 4], ACROSS).nice();
  const lowest = d3.min([
    ...points.map((point) => point.ops_per_s / 2),
    x.domain()[0] * roofs[0].bandwidth,
  ]);
  const floor = 10 ** Math.floor(Math.log10(lowest));
  const y = d3.scaleLog([floor, d3.max(roofs, (roof) => roof.peak_ops_per_s) * 2.5], UP);
  const svg = chart(
    "Roofline",
    d3
      .axisBottom(x)
      .tickValues(powersOfTen(x))
      .tickFormat((value) => d3.format(value < 1 ? "~g" : "~s")(value)),
    d3.axisLeft(y).tickValues(powersOfTen(y)).tickFormat(d3.format("~s")),
    ["Operations per byte of DRAM traffic", "Operations per second"],
  );
  for (const roof of roofs) drawRoof(svg, x, y, roof);
  for (const point of points) drawPoint(svg, x, y, point);
  const without = sides.filter((side) => !points.some((point) => point.side === side));
  const why = ({ roofline: kinds }) =>
    kinds.length ? "it has no floating-point work or no DRAM traffic" : "it was not collected";
  const absent = without.map(({ role, profile }) => ` ${role} has no point: ${why(profile)}.`);
  const slope = `The slope is DRAM's peak, ${rate(roofs.at(-1).bandwidth)}.`;
  return [svg.node(), note([slope, absent])];
}

export function activity(sides) {
  const sampled = sides.filter(({ profile }) => profile.balance.times_ns.length);
  if (!sampled.length) return null;
  const end = d3.max(sampled, ({ profile }) => profile.balance.times_ns.at(-1));
  const x = d3.scaleLinear([0, end], ACROSS);
  const y = d3.scaleLinear([0, 1], UP).clamp(true);
  const time = (ns) => (ns ? instant(ns, d3.tickStep(0, end, 5), end) : "0");
  const svg = chart(
    "Share of SMs that had work, over the kernel's life",
    d3.axisBottom(x).ticks(5).tickFormat(time),
    d3.axisLeft(y).ticks(4, "%"),
    ["Time since the kernel began", "SMs with work"],
  );
  for (const { profile, colour } of sampled) {
    const { times_ns, active_sms } = profile.balance;
    // A sample stands for the interval that it ends.
    const samples = [[0, active_sms[0]], ...d3.zip(times_ns, active_sms)];
    const area = d3
      .area(
        ([ns]) => x(Math.max(ns, 0)),
        y(0),
        ([, share]) => y(share),
      )
      .curve(d3.curveStepBefore);
    svg
      .append("path")
      .attr("class", "area")
      .attr("d", area(samples))
      .style("fill", `var(${colour})`);
    svg
      .append("path")
      .attr("class", "line")
      .attr("d", area.lineY1()(samples))
      .style("stroke", `var(${colour})`);
  }
  const { tail_ns } = sides.at(-1).profile.balance;
  const tail =
    tail_ns > end / 20
      ? `For its last ${duration(tail_ns)}, the GPU is under half as busy as at its peak.`
      : null;
  return [svg.node(), note(tail)];
}
