// The map: a tile for each node, a cell for each device.

import { byId, el, fill, number, plural, sync } from "./dom.js";
import { stateBadge } from "./overview.js";

const MOST_CELLS = 128; // Time-slicing can put thousands of shares on a node.

export function drawMap(contexts, nodesOf, { model, search, placed }, onOpen) {
  const items = [];
  for (const context of contexts) {
    const wanted = (node) => [node.name, context.name].some((name) => name.toLowerCase().includes(search));
    const nodes = (nodesOf.get(context.name) ?? []).filter(wanted);
    const pools = context.accelerators
      .filter((row) => !model || row.model === model)
      .map((row) => ({ row, live: context.state === "live", tiles: tiles(nodes, row, placed) }))
      .filter((pool) => pool.tiles.length);
    if (pools.length || context.state !== "live" || !(model || search)) {
      items.push({ ...context, age_seconds: context.state === "stale" ? context.age_seconds : null, pools });
    }
  }
  const make = () => el("section", "context", el("header"), el("div"));
  sync(byId("contexts"), items, (item) => item.name, make, (section, item) => {
    section.classList.toggle("old", item.state === "stale");
    drawHeader(section.firstChild, item);
    sync(section.lastChild, item.pools, ({ row }) => `${row.model} ${row.resource}`,
      () => makePool((name) => onOpen(item.name, name)), drawPool);
  });
  if (!items.length) fill(byId("contexts"), el("p", "muted", "No node matches."));
}

function tiles(nodes, { model, resource }, placed) {
  return nodes.flatMap(({ context, name, accelerators }) =>
    accelerators
      .filter((row) => row.model === model && row.resource === resource)
      .map((row) => ({ name, row, placed: placed.has(`${context}\n${name}`) })));
}

function drawHeader(header, context) {
  const waiting = context.state === "live" ? context.pending : [];
  fill(header,
    el("h3", "", context.name),
    stateBadge(context),
    ...waiting.map(({ count, resource }) => el("span", "badge", `${number(count)} pending · ${resource}`)),
    context.state === "live" && !context.accelerators.length && el("span", "muted", "no accelerators"),
    ...context.warnings.map((warning) => el("span", "doubt", warning.detail)));
}

// A pool is one tab stop; the arrow keys move inside it.
function makePool(onOpen) {
  const grid = el("div", "nodes");
  grid.setAttribute("role", "toolbar");
  grid.onclick = ({ target }) => target.closest(".node") && onOpen(target.closest(".node").key);
  grid.onkeydown = (event) => {
    const all = [...grid.children];
    const at = all.indexOf(event.target);
    const perRow = all.filter((tile) => tile.offsetTop === all[0].offsetTop).length;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -perRow, ArrowDown: perRow, Home: -at, End: all.length - 1 - at };
    const next = all[at + steps[event.key]];
    if (!next) return;
    event.preventDefault();
    for (const tile of grid.querySelectorAll('[tabindex="0"]')) tile.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  };
  return el("div", "pool", el("p", "muted"), grid);
}

function drawPool(pool, { row, live, tiles }) {
  const grid = pool.lastChild;
  fill(pool.firstChild, el("b", "", row.model), `${number(live ? row.free : null)} free · ${plural(row.nodes, "node")}`);
  grid.classList.toggle("fraction", row.kind !== "whole");
  grid.setAttribute("aria-label", `${row.model} nodes`);
  sync(grid, tiles, (tile) => tile.name, () => Object.assign(el("button", "node"), { tabIndex: -1 }), drawTile);
  if (!grid.querySelector('[tabindex="0"]')) grid.firstChild.tabIndex = 0;
}

function drawTile(button, { name, row, placed }) {
  const unhealthy = Math.max(0, row.capacity - row.allocatable);
  const counts = row.used === null
    ? { unknown: row.allocatable, unhealthy }
    : { used: Math.min(row.used, row.allocatable), unavailable: row.unavailable, free: row.free, unhealthy };
  const scale = Math.min(1, MOST_CELLS / Math.max(1, row.capacity, row.allocatable));
  const cells = Object.entries(counts).flatMap(([state, count]) =>
    Array.from({ length: Math.ceil(count * scale) }, () => el("i", `cell ${state}`)));
  button.replaceChildren(...cells);
  button.style.setProperty("--columns", Math.min(16, Math.ceil(cells.length / (cells.length > 2 ? 2 : 1)) || 1));
  button.classList.toggle("placed", placed);
  button.title = `${name}: ${number(row.free)} of ${row.allocatable} free`;
  button.setAttribute("aria-label", button.title);
}
