// What needs an operator now, as [tone, subject, text].

const listOf = (partitions) => `partition${partitions.length > 1 ? "s" : ""} ${partitions.map((p) => p.partition).join(", ")}`;

export function problemsOf({ processors, conflicts, indices }) {
  const problems = processors.flatMap(processorProblems);
  // A paused partition has told of the same outage already.
  const told = (name) => processors.some(({ status }) => status.processor === name && status.state === "paused");
  if (conflicts?.error && !told("crm")) problems.push(["bad", "The CRM database does not answer.", conflicts.error]);
  if (indices?.error && !told("search")) problems.push(["bad", "The search engine does not answer.", indices.error]);
  if (indices?.value && indices.value.aliases[0]?.role !== "") problems.push(["bad", "The alias is missing.", "Run `usersync doctor`."]);
  return problems;
}

function processorProblems({ status, partitions }) {
  const name = status.processor;
  const paused = status.partitions.filter((p) => p.paused);
  const problems = status.problems.filter((text) => !paused.some((p) => p.paused.cause === text)).map((text) => ["bad", `${name}:`, text]);
  // One outage reads a little differently on each connection, so the first cause stands for all. The table has each one's.
  if (paused.length) problems.unshift(["bad", `${name}: ${listOf(paused)} paused here.`, paused[0].paused.cause]);
  for (const [owner, stalled] of Map.groupBy(partitions.filter((p) => p.stalled && !p.paused), (p) => p.owner)) {
    problems.push(["bad", `${name}: ${listOf(stalled)} stalled.`,
      owner ? `Records wait and the commit stands still. See the page and the log of the owner, \`${owner}\`.` : "Records wait and no replica reads them."]);
  }
  const gaps = partitions.filter((p) => p.gap && !status.partitions.some((own) => own.partition === p.partition && own.gap));
  if (gaps.length) {
    problems.push(["bad", `${name}: ${listOf(gaps)} lost unread records.`, "A background pass mends that. Raise the topic's retention."]);
  }
  if (problems.length) return problems;
  if (status.state !== "running") return [["warn", `${name} is ${status.state}.`, "It writes nothing until it has joined its group and read its table."]];
  return status.group ? [] : [["warn", `${name}:`, "No answer from Kafka about owners and lag."]];
}
