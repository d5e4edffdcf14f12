// Following one user. The UserId is the URL's fragment, so a link to it can be shared.

import { ask } from "./api.js";
import { el, number, pill, prose, show } from "./dom.js";

const tones = { right: "good", behind: "warn", conflict: "warn", unverified: "", absent: "" };

const processors = ["crm", "search"];

function report({ processor, verdict, cause, next, errors, source, row, partition, deadLetter, targets }) {
  const fact = (name, ...value) => [el("dt", name), el("dd", value)];
  const id = (text) => el("span.id", text);
  return el("div", { id: `user-${processor}` },
    el("h3", processor, pill(tones[verdict] ?? "bad", verdict)),
    el("p", prose(cause)),
    next && el("p", el("strong", "Next: "), prose(next)),
    errors.map((text) => el("p.failure", "Not checked: ", prose(text))),
    el("dl.facts",
      source && fact("Users table", source.version > 0 ? `version ${source.version}` : "no such user", source.status && `, ${source.status}`),
      source?.companyId && fact("Company", id(source.companyId)),
      row && fact("Group table", `version ${row.Version}`, row.Deleted && ", erased", `, from partition ${row.Partition}, offset ${number(row.Offset)}`),
      partition && fact("Partition lag", number(partition.lag)),
      deadLetter && fact("Dead letter", id(deadLetter.code)),
      targets && fact("Sink", targets.length === 0 && "nothing", targets.map((t) =>
        el("div", `${t.kind} `, id(t.id), t.version ? ` at version ${t.version}` : " never synchronised", t.conflict && ", waits for its phone")))));
}

const elsewhere = (processor, id) => el("div", { id: `user-${processor}` },
  el("h3", processor, pill("", "not checked here")),
  el("p", prose(`This replica does not run ${processor}. Open the page of one that does, or run \`usersync explain ${id}\`.`)));

const input = document.getElementById("user-id");
const refreshMs = 2000, restPerWork = 4, timeoutMs = 120_000;
let lookup;

// follow asks again and again until another lookup begins, and the slower the answers, the less often.
async function follow(id, signal, shown) {
  const started = Date.now();
  try {
    if (shown && document.hidden) return;
    const reports = await ask(`user?${new URLSearchParams({ id })}`, AbortSignal.any([signal, AbortSignal.timeout(timeoutMs)]));
    show("user", el("div.panels", processors.map((name) => {
      const found = reports.find((r) => r.processor === name);
      return found ? report(found) : elsewhere(name, id);
    })));
    if (!shown) history.replaceState(null, "", `#${id}`);
    shown = true;
  } catch (error) {
    if (!signal.aborted) show("user", el("p.failure", error.message));
  } finally {
    if (shown) setTimeout(() => signal.aborted || follow(id, signal, shown), Math.max(refreshMs, restPerWork * (Date.now() - started)));
  }
}

function lookUp(text) {
  lookup?.abort();
  lookup = new AbortController();
  show("user", el("p.quiet", "Looking… A row that another replica holds is read from the table's topic."));
  return follow(text.replace(/[\s\p{Cf}]/gu, ""), lookup.signal, false);
}

async function followLink() {
  if (!location.hash) return;
  input.value = new URLSearchParams(`id=${location.hash.slice(1)}`).get("id");
  document.getElementById("lookup").scrollIntoView();
  await lookUp(input.value);
}

input.form.addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(input.value);
});
addEventListener("hashchange", followLink);
followLink();
