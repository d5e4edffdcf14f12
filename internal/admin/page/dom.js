// Building and updating elements. A string always becomes a text node.

// el("td.number", {title: "…"}, child, …) builds an element. The attributes are optional, and empty children are left out.
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// show makes an element's children equal to the given ones. It touches only
// what differs, so that a selection or the focus outlasts a refresh.
export function show(id, ...children) {
  patch(document.getElementById(id), el("div", children));
}

function patch(parent, wanted) {
  const children = [...wanted.childNodes];
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) patch(old, child);
    else old.replaceWith(child);
  });
}

// A tone is "good", "warn", "bad" or "".
export const pill = (tone, text) => el(`span.pill.${tone}`, text);

// prose sets the `commands` in a message as code.
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));

export const userLink = (id) => el("a.id", { href: `#${id}` }, id);

export const number = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${number(Math.max(0, seconds) / size)} ${unit}`;
}

// age takes both times from the server, whose clock the browser's may not match.
export const age = (then, now) => duration(Math.round((Date.parse(now) - Date.parse(then)) / 1000));
