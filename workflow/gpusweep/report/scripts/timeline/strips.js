// A strip is one line of events that do not overlap, in order of time. Whatever the zoom, drawing
// or searching it takes a few binary searches, never a pass over its events.

// Beyond this many events at once, the rest share the last strip, each cut to the part that shows.
const MOST_STRIPS = 24;

class Strip {
  #busy;

  constructor(starts, ends, ids) {
    Object.assign(this, { starts, ends, ids, length: starts.length });
  }

  /** `busy[i]` is the summed time of the events before the i-th. */
  get busy() {
    if (!this.#busy) {
      const busy = new Float64Array(this.length + 1);
      for (let i = 0; i < this.length; i++) busy[i + 1] = busy[i] + this.ends[i] - this.starts[i];
      this.#busy = busy;
    }
    return this.#busy;
  }

  /** The first event that has not ended before this time. */
  from(time) {
    return search(this.ends, time, 0, this.length);
  }

  /** How much of the time before this one is covered. */
  coveredUntil(time) {
    const i = this.from(time);
    return this.busy[i] + (i < this.length ? Math.max(time - this.starts[i], 0) : 0);
  }

  /** The event closest to a time, and how far it is. */
  nearest(time) {
    const next = Math.min(this.from(time), this.length - 1);
    const distance = (i) => Math.max(this.starts[i] - time, time - this.ends[i], 0);
    const index = next > 0 && distance(next - 1) < distance(next) ? next - 1 : next;
    return { index, distance: distance(index) };
  }

  /** The events at the indexes that pass a test. */
  filter(test) {
    const kept = new Uint32Array(this.length);
    let count = 0;
    for (let i = 0; i < this.length; i++) if (test(i)) kept[count++] = i;
    if (count === this.length) return this;
    const pick = (values) => values.slice(0, count).map((_, i) => values[kept[i]]);
    return new Strip(pick(this.starts), pick(this.ends), pick(this.ids));
  }
}

/** The first index in [low, high) whose value is at least `value`. */
export function search(sorted, value, low, high) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

const allocate = (length) =>
  new Strip(new Float64Array(length), new Float64Array(length), new Uint32Array(length));

function collect({ source, rows }) {
  const events = allocate(rows.length);
  const { starts, ends, first } = source;
  for (let i = 0; i < rows.length; i++) {
    events.starts[i] = starts[rows[i]];
    events.ends[i] = Math.max(ends[rows[i]], starts[rows[i]]);
    events.ids[i] = first + rows[i];
  }
  return events;
}

function interleave(a, b) {
  const events = allocate(a.length + b.length);
  for (let [i, j, out] = [0, 0, 0]; out < events.length; out++) {
    const first = j === b.length || (i < a.length && a.starts[i] <= b.starts[j]);
    const from = first ? a : b;
    const at = first ? i++ : j++;
    events.starts[out] = from.starts[at];
    events.ends[out] = from.ends[at];
    events.ids[out] = from.ids[at];
  }
  return events;
}

/** The events of some `{ source, rows }` in order of their start. They may still overlap. */
export function gather(selections) {
  return selections.map(collect).reduce(interleave);
}

/** Put each event in the first strip that has room, so that nested ranges hang below each other. */
export function stack(events) {
  const { starts, ends } = events;
  const levels = new Uint8Array(events.length);
  const free = [-Infinity];
  for (let i = 0; i < events.length; i++) {
    let level = 0;
    while (free[level] > starts[i] && level < MOST_STRIPS - 1) level++;
    starts[i] = Math.max(starts[i], free[level] ?? -Infinity);
    ends[i] = Math.max(ends[i], starts[i]);
    free[level] = ends[i];
    levels[i] = level;
  }
  return free.map((_, level) => events.filter((i) => levels[i] === level));
}

/** Merged events have lost their own times: lay them end to end, each as long as its total. */
export function endToEnd(events, totalOf) {
  const { starts, ends, ids } = events;
  for (let i = 0; i < events.length; i++) {
    const total = totalOf(ids[i]) ?? ends[i] - starts[i];
    if (i > 0) starts[i] = Math.max(starts[i], ends[i - 1]);
    ends[i] = starts[i] + total;
  }
  return events;
}

/** The times at which any of these strips has an event. */
export function union(strips) {
  const { starts, ends, ids, length } = strips.reduce(interleave, allocate(0));
  let last = -1;
  for (let i = 0; i < length; i++) {
    if (last >= 0 && starts[i] <= ends[last]) ends[last] = Math.max(ends[last], ends[i]);
    else {
      last++;
      starts[last] = starts[i];
      ends[last] = ends[i];
    }
  }
  return new Strip(...[starts, ends, ids].map((values) => values.subarray(0, last + 1)));
}
