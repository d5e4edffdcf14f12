// Following one user. The UserId is the URL's fragment, so a link to it can be shared.

import { ask } from "./api.js";
import { count, el, number, pill, prose, show } from "./dom.js";

const verdicts = {
  "caught-up": ["good", "caught up", "The group has committed past this row."],
  "pending": ["warn", "not caught up", "The group has not committed this row's record yet."],
  "card-behind": ["warn", "a card is behind", "A card is older than the row. One that was linked after the last event follows within a minute; `usersync resync` updates it now."],
  "dead-letter": ["warn", "has a dead letter", "One of this user's records was not applied. See `usersync dlq list`."],
  "unseen": ["", "no row", "This processor has accepted no event of this user."],
  "unknown": ["bad", "unknown", "A service did not answer."],
};

const noCompany = "00000000-0000-0000-0000-000000000000";

function report({ processor, table, verdict, errors, row, partition, cards, deadLetter }) {
  const [tone, label, meaning] = verdicts[verdict];
  const fact = (name, ...value) => [el("dt", name), el("dd", value)];
  return el("div", { id: `user-${processor}` },
    el("h3", processor, pill(tone, label)),
    el("p.quiet", prose(meaning), partition?.lag > 0 && ` Its partition has ${count(partition.lag, "record")} to go, which may hold a newer event.`),
    errors.map((text) => el("p.failure", prose(text))),
    el("dl.facts",
      fact("Table", el("span.id", table)),
      row && [
        fact("Version", row.Version, row.Deleted && ", deleted"),
        fact("Record", `partition ${row.Partition}, offset ${number(row.Offset)}`),
        partition && fact("Committed", partition.committed < 0 ? "nothing" : number(partition.committed)),
        row.Routing !== noCompany && fact("Company", el("span.id", row.Routing)),
        row.Former?.length > 0 && fact("Formerly", row.Former.map((id) => el("div.id", id))),
      ],
      deadLetter && fact("Dead letter", el("span.id", deadLetter)),
      cards && fact("Cards", cards.length === 0 && "none", cards.map((card) =>
        el("div", el("span.id", card.id), card.version ? ` at version ${card.version}` : " never synchronised", card.conflict && ", waits for its phone")))));
}

const input = document.getElementById("user-id");
let lookup;

async function lookUp(id) {
  lookup?.abort();
  const { signal } = (lookup = new AbortController());
  show("user", el("p.quiet", "Looking… A row that another replica holds is read from the table's topic."));
  try {
    const reports = await ask(`user?${new URLSearchParams({ id })}`, signal);
    show("user", el("div.panels", reports.map(report)));
    history.replaceState(null, "", `#${id}`);
  } catch (error) {
    if (!signal.aborted) show("user", el("p.failure", error.message));
  }
}

async function followLink() {
  if (!location.hash) return;
  input.value = location.hash.slice(1);
  await lookUp(input.value);
  document.getElementById("lookup").scrollIntoView();
}

input.form.addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(input.value.trim());
});
addEventListener("hashchange", followLink);
followLink();
