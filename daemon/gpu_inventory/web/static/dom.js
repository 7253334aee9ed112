// Building the page. Everything from a cluster goes in as a text node, never as markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export const link = (text, href, className = "") => Object.assign(el("a", className, text), { href });

// On a narrow screen each cell shows its own heading.
export function table(headings, rows) {
  const cell = (content, index) => {
    const element = el("td", "", content);
    element.dataset.heading = headings[index];
    return element;
  };
  return el("table", "",
    el("thead", "", el("tr", "", ...headings.map((heading) => el("th", "", heading)))),
    el("tbody", "", ...rows.map((cells) => el("tr", "", ...cells.map(cell)))));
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
  if (next.innerHTML === parent.innerHTML) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.textContent;
  parent.replaceChildren(...next.childNodes);
  [...parent.querySelectorAll("a")].find((anchor) => anchor.textContent === focused)?.focus({ preventScroll: true });
}

export const UNITS = { whole: "", slice: " slices", shared: " shares" };

export const number = (count) => (count === null ? "?" : count.toLocaleString("en"));
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} d`;
}

export const age = (since) => (since ? duration(Math.max(0, (Date.now() - Date.parse(since)) / 1000)) : "");
