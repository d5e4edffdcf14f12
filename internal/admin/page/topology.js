// The drawing: boxes laid out by CSS, and edges measured from where they land.

import { count, duration, el, number, pill, show } from "./dom.js";

export const stateTones = { running: "good", joining: "warn", recovering: "warn", paused: "bad" };

// The sinks are outside goka's graphs, since a batch is written after its callbacks return.
const sinks = {
  crm: ({ conflicts }) => ({
    kind: "PostgreSQL", name: "client cards", reading: conflicts,
    note: conflicts.value && count(conflicts.value.total, "open conflict"),
  }),
  search: ({ indices }) => ({
    kind: "Elasticsearch", name: indices.value?.aliases[0]?.name ?? "people search", reading: indices,
    note: indices.value?.aliases[0]?.index,
  }),
};

let edges = [];

export function showTopology(overview, rates) {
  const inputs = new Map(), processors = [], outputs = [];
  edges = [];
  overview.processors.forEach(({ graph, status, deadLetters }, i) => {
    // place is a box's position where a narrow screen has them in one column.
    const place = 10 * (i + 1), id = `group ${graph.group}`, paused = status.state === "paused";
    const busy = rates.committed[graph.group] > 0 ? "busy" : "";

    // The shared topic goes between the two groups' own.
    for (const topic of i ? graph.inputs : graph.inputs.toReversed()) {
      const shared = topic === graph.source;
      inputs.set(topic, shared
        ? box(topic, 0, "source", "topic", topic, rates.produced !== undefined && `${number(rates.produced)} events/s`)
        : box(topic, place, "minor", "redrive topic", topic));
      edges.push([topic, id, shared ? busy : "minor"]);
    }

    processors.push(box(id, place + 1, `processor.${stateTones[status.state]}`,
      `${status.processor} processor`, graph.group, pill(stateTones[status.state], status.state),
      el("dl",
        figure("group, records/s", rates.committed[graph.group], number),
        figure("here, records/s", status.rate, number),
        figure("lag, records", status.group?.lag, number),
        figure("delay here", status.lagSeconds, (s) => (s < 1 ? "< 1 s" : duration(s))))));

    const sink = sinks[status.processor](overview), waiting = deadLetters.value?.total;
    const fanOut = (key, style, ...rest) => {
      edges.push([id, key, style]);
      return box(key, place + 2, ...rest);
    };
    outputs.push(el("div.outputs",
      fanOut(`sink ${graph.group}`, paused ? "bad" : busy, `sink.${sink.reading.error ? "bad" : ""}`,
        sink.kind, sink.name, sink.reading.error ? "no answer" : sink.note),
      fanOut(graph.table, "", "", "table", graph.table),
      graph.outputs.map((topic) => fanOut(topic, "minor", waiting ? "warn" : "minor",
        "dead letters", topic, deadLetters.error ? "no answer" : waiting !== undefined && `${number(waiting)} waiting`))));
  });
  show("nodes", el("div.column", [...inputs.values()]), el("div.column", processors), el("div.column", outputs));
  drawEdges();
}

function box(key, place, classes, kind, name, note, ...rest) {
  const node = el(`div.node.${classes}`, { "data-node": key }, el("span.kind", kind), el("span.note", note), el("span.name", name), rest);
  node.style.setProperty("--place", place);
  return node;
}

const figure = (label, value, format) => el("div", el("dt", label), el("dd", value === undefined ? "–" : format(value)));

function drawEdges() {
  const svg = document.getElementById("edges"), origin = svg.getBoundingClientRect();
  const measure = (key) => {
    const r = document.querySelector(`[data-node="${CSS.escape(key)}"]`).getBoundingClientRect();
    return new DOMRect(r.x - origin.x, r.y - origin.y, r.width, r.height);
  };
  svg.replaceChildren(...edges.map(([from, to, style]) => {
    const path = document.createElementNS(svg.namespaceURI, "path");
    path.setAttribute("class", style);
    path.setAttribute("d", route(measure(from), measure(to)));
    return path;
  }));
}

// route curves to a box on the right, and drops to one below. It ends in an arrowhead.
function route(a, b) {
  const middle = (r) => r.top + r.height / 2, head = "m-6 -4l6 4l-6 4";
  if (b.left > a.right) {
    const x = (a.right + b.left) / 2;
    return `M${a.right} ${middle(a)}C${x} ${middle(a)} ${x - 8} ${middle(b)} ${b.left - 8} ${middle(b)}h7${head}`;
  }
  const x = a.left + 10;
  return x < b.left ? `M${x} ${a.bottom}V${middle(b) - 6}q0 6 6 6H${b.left - 1}${head}` : `M${x + 10} ${a.bottom}V${b.top - 1}m-4 -6l4 6l4 -6`;
}

new ResizeObserver(drawEdges).observe(document.getElementById("topology"));
