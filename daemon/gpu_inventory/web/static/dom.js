// Building the page. Everything from a cluster goes in as a text node, never as markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

// Makes `parent` hold one element for each item. An element is made once for its key and drawn
// again only when its item changes, so that focus survives and 5,000 nodes stay cheap.
export function sync(parent, items, keyOf, make, draw) {
  const known = new Map([...parent.children].map((child) => [child.key, child]));
  const keys = items.map(keyOf);
  const wanted = new Set(keys);
  for (const [key, child] of known) if (!wanted.has(key)) child.remove();
  let next = parent.firstElementChild;
  items.forEach((item, index) => {
    const child = known.get(keys[index]) ?? Object.assign(make(item), { key: keys[index] });
    const drawn = JSON.stringify(item);
    if (child.drawn !== drawn) draw(child, item);
    child.drawn = drawn;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  });
}

// Replaces the content only if it reads differently, so that a screen reader is not told twice.
export function fill(parent, ...children) {
  const next = el("div", "", ...children);
  if (next.innerHTML !== parent.innerHTML) parent.replaceChildren(...next.childNodes);
}

export const number = (count) => (count === null ? "?" : count.toLocaleString("en"));
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
