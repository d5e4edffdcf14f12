// The panels under the drawing.

import { age, count, el, number, pill, prose, userLink } from "./dom.js";

const panel = (id, title, aside, ...body) => el("section.panel", { id }, el("h2", title, el("span.quiet", aside)), body);

export function groupPanel({ status, partitions }, { replica, now }) {
  const id = `partitions-${status.processor}`, title = `Partitions of ${status.processor}`, group = status.group;
  if (!group) return panel(id, title, "", el("p.quiet", "No answer from Kafka about owners and lag."));
  const owner = (name) => (name
    ? el(`span.owner.member-${group.members.indexOf(name) % 4}`, name === replica ? "this replica" : name)
    : el("span.quiet", "nobody"));
  return panel(id, title, `${count(group.members.length, "replica")}, ${group.state}`,
    el("table",
      el("thead", el("tr", el("th", "#"), el("th", "Owner"), el("th.number.wide", "Committed"), el("th.number", "Lag"), el("th", "State"))),
      el("tbody", partitions.map((p) => el("tr",
        el("td", p.partition), el("td.fill", owner(p.owner)), el("td.number.wide", p.committed < 0 ? "–" : number(p.committed)),
        el("td.number", number(p.lag)), el("td", partitionState(p, now)))))),
    partitions.some((p) => p.owner && p.owner !== replica) &&
      el("p.quiet", "Only its owner knows that a partition is paused, and why. Another replica's shows as stalled once it has lag and its commit stands still."));
}

function partitionState(p, now) {
  if (p.paused) return el("span.pill.bad", { title: p.paused.cause }, `paused ${age(p.paused.since, now)}`);
  if (p.stalled) return pill("bad", "stalled");
  if (p.gap) return pill("warn", "gap");
  if (!p.owner) return pill("warn", "no owner");
  return p.lag ? pill("", "has lag") : pill("good", "caught up");
}

// answer renders a service's reading, or says why there is none.
function answer(reading, now, render) {
  if (reading.error) return el("p.failure", "No answer: ", prose(reading.error));
  if (!reading.value) return el("p.quiet", "Asking…");
  const old = Date.parse(now) - Date.parse(reading.at) > 30_000;
  return [render(reading.value), old && el("p.quiet", `As of ${age(reading.at, now)} ago.`)];
}

const item = (head, aside, ...details) => el("li", el("div.head", el("span", head), el("span.quiet", aside)), details);

const more = (total, shown, command) => total > 0 && el("p.quiet", total > shown && `${number(total - shown)} more. `, "See ", el("code", command), ".");

export function deadLetterPanel({ processors, now }) {
  return panel("dead-letters", "Dead letters", "by cause", processors.map(({ status, deadLetters }) =>
    answer(deadLetters, now, ({ total, causes, newest }) => [
      total === 0 && el("p.quiet", `None for ${status.processor}.`),
      el("ul", causes.map((c) => item(el("span.id", c.code), number(c.count), el("div.quiet", prose(c.reason)),
        newest.filter((l) => l.code === c.code).map((l) =>
          el("div", l.userId && userLink(l.userId), el("span.quiet", ` ${l.source.partition}@${l.source.offset}, ${age(l.time, now)} ago`)))))),
      total > 0 && el("p.quiet", prose("A later event of the user closes a letter. For the rest see `usersync dlq list`, `redrive` and `dismiss`.")),
    ])));
}

const witnesses = { source: "the users table", stream: "the topic" };

export function healingPanel({ processors, now }) {
  return panel("healing", "Healing", "", el("ul", processors.map(({ status, healing: { provedAt, witness, pass, mended } }) => item(
    status.processor,
    witness === "none" ? "the background pass is off" : provedAt ? `proved right ${age(provedAt, now)} ago` : "not proved right yet",
    witness !== "none" && el("div.quiet", pass ? `Comparing with ${witnesses[witness]}: ${number(pass.done)} of ${count(pass.total, "user")}.` : `Compared with ${witnesses[witness]}.`),
    el("div.quiet", "Mended by this replica: ", Object.entries(mended).map(([cause, n]) => `${number(n)} ${cause}`).join(", ") || "nobody")))));
}

export function conflictPanel({ conflicts, now }) {
  return conflicts && panel("conflicts", "Phone conflicts", "oldest first", answer(conflicts, now, ({ total, oldest }) => [
    total === 0 && el("p.quiet", "None open."),
    el("ul", oldest.map((k) => item("A card waits for its number", `for ${age(k.openedAt, now)}`,
      userLink(k.userId), el("div.quiet", "card ", el("span.id", k.clientId)),
      el("div.quiet", k.holderClientId ? ["held by card ", el("span.id", k.holderClientId)] : "The number is free, and follows shortly.")))),
    total > 0 && el("p.quiet", "Give the holder another number, or merge or delete it."),
    more(total, oldest.length, "usersync conflicts list"),
  ]));
}

const roles = { "": ["good", "serving"], "-next": ["warn", "being built"], "-previous": ["", "kept for rollback"] };

export function indexPanel({ indices, now }) {
  return indices && panel("indices", "Index", "", answer(indices, now, ({ aliases, rebuild }) => [
    el("ul", aliases.map((a) => item(el("span.id", a.name), pill(...roles[a.role]),
      el("div.quiet", "→ ", el("span.id", a.index), `, ${count(a.shards, "shard")}`),
      a.mismatch && el("p.failure", `This release cannot write to it: ${a.mismatch}.`)))),
    rebuild ? rebuildProgress(rebuild, now) : el("p.quiet", "No rebuild is running."),
  ]));
}

function rebuildProgress({ phase, done, total, heartbeat }, now) {
  const silent = Date.parse(now) - Date.parse(heartbeat) > 60_000;
  return [
    el("p", `Rebuild${phase && `, ${phase}`}: ${number(done)} of ${count(total, "user")}`),
    el("progress", { value: done, max: Math.max(total, 1), "aria-label": "Rebuild" }),
    silent && el("p.failure", prose("Its process has stopped reporting. `usersync rebuild` starts again.")),
  ];
}
