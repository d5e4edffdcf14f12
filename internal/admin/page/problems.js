// What needs an operator now, as [tone, subject, text].

const listOf = (partitions) => `partition${partitions.length > 1 ? "s" : ""} ${partitions.map((p) => p.partition).join(", ")}`;

export function problemsOf({ processors, replica, conflicts, indices }) {
  const problems = processors.flatMap((p) => processorProblems(p, replica));
  // A paused partition has told of the same outage already.
  const told = (name) => processors.some(({ status }) => status.processor === name && status.state === "paused");
  if (conflicts?.error && !told("crm")) problems.push(["bad", "The CRM database does not answer.", conflicts.error]);
  if (indices?.error && !told("search")) problems.push(["bad", "The search engine does not answer.", indices.error]);
  if (indices?.value && indices.value.aliases[0]?.role !== "") problems.push(["bad", "The alias is missing.", "Run `usersync doctor`."]);
  return problems;
}

// stallAdvice names the owner, the cause as far as this replica can see it, and the next step.
function stallAdvice(owner, replica, { status, summary }) {
  if (!owner) return "Records wait and no replica reads them. Start one.";
  const whose = owner === replica ? "This replica owns them." : `Their owner is \`${owner}\`.`;
  const outage = summary.error ?? status.partitions.find((p) => p.paused)?.paused.cause;
  if (outage) return `${whose} The sink fails from here: ${outage}. They go on by themselves once it is back.`;
  if (owner === replica) return `${whose} The sink answers, so a write or a fetch hangs. Run \`usersync doctor\`, then restart this replica.`;
  return `${whose} The sink answers from here, so the cause is on that replica, whose /healthz names it. Restarting it hands them over.`;
}

function processorProblems({ status, partitions, summary }, replica) {
  const name = status.processor;
  const paused = status.partitions.filter((p) => p.paused);
  const problems = status.problems.filter((text) => !text.startsWith("stalled:") && !paused.some((p) => p.paused.cause === text)).map((text) => ["bad", `${name}:`, text]);
  // One outage reads a little differently on each connection, so the first cause stands for all. The table has each one's.
  if (paused.length) problems.unshift(["bad", `${name}: ${listOf(paused)} paused here.`, paused[0].paused.cause]);
  for (const [owner, stalled] of Map.groupBy(partitions.filter((p) => p.stalled && !p.paused), (p) => p.owner)) {
    problems.push(["bad", `${name}: ${listOf(stalled)} stalled.`, stallAdvice(owner, replica, { status, summary })]);
  }
  const gaps = partitions.filter((p) => p.gap && !status.partitions.some((own) => own.partition === p.partition && own.gap));
  if (gaps.length) {
    problems.push(["bad", `${name}: ${listOf(gaps)} lost unread records.`, "A background pass mends that. Raise the topic's retention."]);
  }
  if (problems.length) return problems;
  if (status.state !== "running") return [["warn", `${name} is ${status.state}.`, "It writes nothing until it has joined its group and read its table."]];
  return status.group ? [] : [["warn", `${name}:`, "No answer from Kafka about owners and lag."]];
}
