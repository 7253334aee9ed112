// The map: a tile for each node, a cell for each device.

import { data } from "./data.js";
import { byId, el, fill, link, number, plural, sync } from "./dom.js";
import { contextName, isFound, isPodFound } from "./filters.js";
import { markedNodes } from "./fit.js";
import { stateBadge } from "./overview.js";
import { go, linkTo, state } from "./state.js";

const MOST_CELLS = 128; // Time-slicing can put thousands of shares on a node.
const MOST_MISSING = 12;

export function drawMap() {
  const marked = markedNodes();
  const isNarrowed = state.model || state.q.trim() || state.marked;
  const items = data.inventory.contexts
    .map((context) => contextItem(context, marked.context === context.name ? marked.names : new Set()))
    .filter((item) => item.pools.length || item.missing.length || item.state !== "live" || !isNarrowed);
  const make = () => el("section", "context", el("header"), el("div"));
  sync(byId("contexts"), items, (item) => item.name, make, (section, item) => {
    section.classList.toggle("old", item.state === "stale");
    drawHeader(section.firstChild, item);
    sync(section.lastChild, item.pools, ({ row }) => `${row.model} ${row.resource}`,
      () => makePool((node) => go({ context: item.name, node })), drawPool);
  });
  if (!items.length) fill(byId("contexts"), el("p", "muted", "No node matches."));
}

function contextItem(context, marked) {
  const { nodes: all, pods, waiting } = data.details.get(context.name);
  const hosts = new Set((pods ?? []).filter(isPodFound).map((pod) => pod.node));
  const nodes = all
    .filter(({ name }) => hosts.has(name) || isFound(name, context.name, context.display_name))
    .filter(({ name }) => !state.marked || marked.has(name));
  const isOfModel = (model) => !state.model || model === state.model;
  const pools = context.accelerators
    .filter((row) => isOfModel(row.model))
    .map((row) => ({
      row,
      live: context.state === "live",
      hasTwin: context.accelerators.some((other) => other !== row && other.model === row.model),
      tiles: tiles(nodes, row, marked, context.state),
    }))
    .filter((pool) => pool.tiles.length);
  const missing = nodes
    .filter((node) => node.missing && isOfModel(node.missing))
    .map(({ name, missing: model }) => ({ name, model, href: linkTo({ context: context.name, node: name }) }));
  const age = context.state === "stale" ? context.age_seconds : null;
  return { ...context, age_seconds: age, pools, missing, waiting: waitingBadge(context, waiting) };
}

function waitingBadge({ name, state: contextState, pending }, pods) {
  if (contextState !== "live" || !pods.length) return null;
  const devices = pending.reduce((sum, { count }) => sum + count, 0);
  const noun = pending.every(({ resource }) => resource.endsWith("/gpu") || resource.startsWith("gpu.")) ? "GPU" : "device";
  return {
    text: `${plural(pods.length, "pod")} pending, for ${plural(devices, noun)}`,
    href: linkTo({ view: "pending", q: name, model: "" }),
  };
}

function tiles(nodes, { model, resource }, marked, contextState) {
  return nodes.flatMap(({ name, accelerators }) =>
    accelerators
      .filter((row) => row.model === model && row.resource === resource)
      .map((row) => ({ name, row, placed: marked.has(name), contextState })));
}

function drawHeader(header, context) {
  const { missing, waiting } = context;
  fill(header,
    contextName(context.name, "h3"),
    stateBadge(context),
    waiting && link(waiting.text, waiting.href, "badge"),
    ...context.headroom.filter(({ count }) => count !== 0).map(({ count, model }) =>
      el("span", "badge", `may add ${count === null ? "" : `${number(count)} `}${model}`)),
    ...missing.slice(0, MOST_MISSING).map(({ name, model, href }) => link(`${name} offers no ${model}`, href, "badge bad")),
    missing.length > MOST_MISSING && el("span", "badge bad", `and ${missing.length - MOST_MISSING} more`),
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

function drawPool(pool, { row, live, hasTwin, tiles }) {
  const grid = pool.lastChild;
  fill(pool.firstChild, el("b", "", row.model), hasTwin && el("small", "", row.resource), `${number(live ? row.free : null)} free · ${plural(row.nodes, "node")}`);
  grid.classList.toggle("fraction", row.kind !== "whole");
  grid.setAttribute("aria-label", `${row.model} nodes`);
  sync(grid, tiles, (tile) => tile.name, () => Object.assign(el("button", "node"), { tabIndex: -1 }), drawTile);
  if (!grid.querySelector('[tabindex="0"]')) grid.firstChild.tabIndex = 0;
}

function drawTile(button, { name, row, placed, contextState }) {
  const unhealthy = Math.max(0, row.capacity - row.allocatable);
  const counts = row.used === null
    ? { unknown: row.allocatable, unhealthy }
    : { used: Math.min(row.used, row.allocatable), unavailable: row.unavailable, held: row.held, free: row.free - row.held, unhealthy };
  const scale = Math.min(1, MOST_CELLS / Math.max(1, row.capacity, row.allocatable));
  const cells = Object.entries(counts).flatMap(([state, count]) =>
    Array.from({ length: Math.ceil(count * scale) }, () => el("i", `cell ${state}`)));
  button.replaceChildren(...cells);
  button.style.setProperty("--columns", Math.min(16, Math.ceil(cells.length / (cells.length > 2 ? 2 : 1)) || 1));
  button.classList.toggle("placed", placed);
  button.title = contextState === "live"
    ? `${name}: ${number(row.free)} of ${row.allocatable} free${unhealthy ? `, ${unhealthy} unhealthy` : ""}`
    : `${name}: not known, its context is ${contextState}`;
  button.setAttribute("aria-label", button.title);
}
