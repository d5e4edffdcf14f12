import { ask } from "./api.js";
import { count, el, pill, prose, show } from "./dom.js";
import { conflictPanel, deadLetterPanel, groupPanel, healingPanel, indexPanel } from "./panels.js";
import { problemsOf } from "./problems.js";
import { showTopology } from "./topology.js";
import "./user.js";

const refreshMs = 1000, timeoutMs = 5000, rateWindowMs = 20_000;

const samples = new Map();

// rateOf returns how fast a sum of offsets grows, or undefined until that can be told.
function rateOf(key, value, at) {
  // A replay moves offsets back, and so starts the window again.
  const recent = (samples.get(key) ?? []).filter((s) => at - s.at <= rateWindowMs && s.value <= value);
  samples.set(key, [...recent, { at, value }]);
  return recent.length > 2 ? (1000 * (value - recent[0].value)) / (at - recent[0].at) : undefined;
}

// ratesOf measures by the broker's offsets, which cover every replica.
function ratesOf({ processors, now }) {
  const rates = { committed: {} }, at = Date.parse(now);
  for (const { graph, partitions } of processors.filter((p) => p.partitions.length)) {
    const sum = (offset) => partitions.reduce((total, p) => total + offset(p), 0);
    rates.produced = rateOf(`end ${graph.group}`, sum((p) => p.end), at);
    rates.committed[graph.group] = rateOf(`commit ${graph.group}`, sum((p) => Math.max(p.committed, p.start)), at);
  }
  return rates;
}

function showProblems(problems) {
  const bad = problems.filter(([tone]) => tone === "bad").length;
  show("summary", bad ? pill("bad", count(bad, "problem")) : problems.length ? pill("warn", "Not ready") : pill("good", "Healthy"));
  show("problems", problems.map(([tone, subject, text]) => el(`p.problem.${tone}`, el("strong", subject), " ", prose(text))));
}

function render(overview) {
  const summaries = Object.fromEntries(overview.processors.map((p) => [p.status.processor, p.summary]));
  Object.assign(overview, { conflicts: summaries.crm, indices: summaries.search });
  show("replica", `${overview.replica} · ${overview.version}`);
  showProblems(problemsOf(overview));
  showTopology(overview, ratesOf(overview));
  show("groups", overview.processors.map((p) => groupPanel(p, overview)));
  show("attention", deadLetterPanel(overview), conflictPanel(overview), indexPanel(overview), healingPanel(overview));
}

async function fetchOverview() {
  try {
    return await ask("overview", AbortSignal.timeout(timeoutMs));
  } catch (error) {
    showProblems([["bad", "This replica does not answer.", `The figures below are the last that it gave. ${error.message}`]]);
  }
}

async function refresh() {
  try {
    // A hidden tab asks nothing, and so the replica asks its services nothing.
    if (document.hidden) return;
    const overview = await fetchOverview();
    document.body.classList.toggle("stale", !overview);
    if (overview) render(overview);
  } finally {
    setTimeout(refresh, refreshMs);
  }
}

refresh();
