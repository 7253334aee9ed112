// The map: a tile for each node, a cell for each device.

import { askFit, placedNodes } from "./answer.js";
import { Filters } from "./controls.js";
import { inventory } from "./data.js";
import { found, isNarrowed, podFields, term } from "./filter.js";
import { askNodes, askPods, marksOf, nodeFields, ofContext, unhealthy } from "./fleet.js";
import { go, NO_FILTER, state } from "./state.js";
import { ContextName, groupBy, html, Link, number, plural, StateBadge, sum } from "./ui.js";
import { Doubts, Nothing, pending } from "./unknown.js";
import { Component } from "./vendor-preact.js";

const MOST_CELLS = 128; // Time-slicing can put thousands of shares on a node.
const LEGEND = ["free", "held", "stranded", "sick", "used", "unavailable", "unhealthy"];

// One tile for each model of a node, and one for a node that should have a model and has none.
function tilesOf(context, nodes, pods) {
  const byNode = groupBy(pods, (pod) => pod.node);
  return nodes.flatMap((node) => [...node.accelerators, ...(node.missing && !node.accelerators.length ? [null] : [])].map((row) => ({
    context, node, row, model: row?.model ?? node.missing,
    pods: (byNode.get(node.name) ?? []).filter(({ accelerators }) => accelerators.some(({ model }) => model === row?.model)),
  })));
}

function cellsOf({ node, row }) {
  if (!row) return { missing: 1 };
  if (row.used === null) return { unknown: row.allocatable, unhealthy: unhealthy(row) };
  const rest = node.sick?.length ? "sick" : row.stranded ? "stranded" : "free";
  return { used: Math.min(row.used, row.allocatable), unavailable: row.unavailable, held: row.held, [rest]: row.free - row.held, unhealthy: unhealthy(row) };
}

function titleOf({ context, node, row, model }) {
  if (context.state !== "live") return `${node.name}: not known, its context is ${context.state}`;
  if (!row) return `${node.name}: offers no ${model}`;
  const counts = { held: row.held, stranded: row.stranded, unhealthy: unhealthy(row) };
  const marks = marksOf(node, row).filter((mark) => mark !== "free" && mark !== "unavailable");
  const words = marks.map((mark) => (mark in counts ? `${counts[mark]} ${mark}` : mark.replaceAll("_", " ")));
  return [`${node.name}: ${number(row.free - row.held)} of ${row.allocatable} free`, ...words].join(", ");
}

// It is drawn again only when it has changed, so that 5,000 nodes stay cheap.
class Tile extends Component {
  shouldComponentUpdate(next) {
    return JSON.stringify(next) !== JSON.stringify(this.props);
  }

  render({ context, node, title, counts, marks, isFirst }) {
    const scale = Math.min(1, MOST_CELLS / Math.max(1, sum(Object.values(counts), (count) => count)));
    const cells = Object.entries(counts).flatMap(([kind, count]) => Array.from({ length: Math.ceil(count * scale) }, () => html`<i class="cell ${kind}" />`));
    const columns = Math.min(16, Math.ceil(cells.length / (cells.length > 2 ? 2 : 1)) || 1);
    return html`
      <button class="node ${marks}" title=${title} aria-label=${title} tabindex=${isFirst ? 0 : -1}
        style=${{ "--columns": columns }} onClick=${() => go({ context, node })}>${cells}</button>`;
  }
}

// A pool is one tab stop; the arrow keys move inside it.
function moveFocus(event) {
  const all = [...event.currentTarget.children];
  const at = all.indexOf(event.target);
  const perRow = all.filter((tile) => tile.offsetTop === all[0].offsetTop).length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -perRow, ArrowDown: perRow, Home: -at, End: all.length - 1 - at };
  const next = all[at + steps[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

// Of the tiles that are shown, and not of the whole pool.
function caption(tiles) {
  const [{ context, row, model }] = tiles;
  const nodes = plural(tiles.length, "node");
  if (!row) return html`<span class="no">${nodes} without the promised ${model}</span>`;
  if (context.state !== "live") return `? free · ${nodes}`;
  const total = (name) => sum(tiles, (tile) => tile.row[name]);
  const catches = ["held", "stranded", "sick"].filter(total).map((name) => `, ${number(total(name))} ${name}`);
  return `${number(total("free") - total("held"))} free${catches.join("")} · ${nodes}`;
}

function Pool({ tiles, placed }) {
  const [{ context, row, model }] = tiles;
  const hasTwin = context.accelerators.filter((other) => other.model === model).length > 1;
  return html`
    <div class="pool">
      <p class="muted"><b>${model}</b>${hasTwin && row && html`<small>${row.resource}</small>`}${caption(tiles)}</p>
      <div class="nodes ${row && row.kind !== "whole" ? "fraction" : ""}" role="toolbar" aria-label="${model} nodes" onKeyDown=${moveFocus}>
        ${tiles.map((tile, index) => html`
          <${Tile} key=${tile.node.name} context=${context.name} node=${tile.node.name} title=${titleOf(tile)} counts=${cellsOf(tile)}
            marks=${[placed.has(tile.node.name) && "placed", tile.node.sick?.length && "is-sick"].filter(Boolean).join(" ")} isFirst=${!index} />`)}
      </div>
    </div>`;
}

function Groups({ tiles, placed }) {
  const sorted = (groups) => [...groups].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const valueOf = ({ node }) => (state.group in (node.labels ?? {}) ? `=${node.labels[state.group]}` : "~");
  return sorted(groupBy(tiles, valueOf)).map(([value, some]) => html`
    <div key=${value} class="group">
      ${state.group && html`<h3>${value === "~" ? "Without that label" : value.slice(1) || "(empty)"}</h3>`}
      ${sorted(groupBy(some, ({ model, row }) => `${row ? "a" : "b"} ${model} ${row?.resource}`)).map(([key, own]) =>
        html`<${Pool} key=${key} tiles=${own} placed=${placed} />`)}
    </div>`);
}

function Context({ context, tiles, answers, placed }) {
  const { name, state: contextState, headroom, member } = context;
  const asked = contextState === "live" ? sum(context.pending, ({ count }) => count) : 0;
  const waiting = pending(...answers);
  return html`
    <section class="context ${contextState === "stale" ? "old" : ""}">
      <header>
        <h2><${ContextName} name=${name} /></h2>
        ${member && member !== name && html`<span class="muted">on ${member}</span>`}
        <${StateBadge} context=${context} />
        ${asked > 0 && html`<${Link} class="badge" to=${{ view: "waiting", ...NO_FILTER, q: term("context", name) }}>pods wait for ${plural(asked, "device")}<//>`}
        ${headroom.filter(({ count }) => count !== 0).map(({ count, model }) =>
          html`<span class="badge">may add ${count === null ? "" : `${number(count)} `}${model}</span>`)}
      </header>
      ${waiting ?? html`
        <${Doubts} body=${answers[0].value} contexts=${contextState === "live" ? answers[0].value.contexts : []} />
        <${Groups} tiles=${tiles} placed=${placed} />
        ${!tiles.length && html`<${Nothing} body=${answers[0].value} none="It has no accelerators." />`}`}
    </section>`;
}

function GroupChoice({ keys }) {
  const send = ({ target }) => go({ group: target.value.trim() });
  return html`
    <label>Group by node label
      <input key=${state.group} list="label-keys" placeholder="none" autocomplete="off" defaultValue=${state.group} onChange=${send} />
      <datalist id="label-keys">${[...keys].map((key) => html`<option key=${key} value=${key} />`)}</datalist>
    </label>`;
}

export function NodeMap() {
  const { contexts } = inventory();
  const fit = state.marked ? askFit() : null;
  const placed = placedNodes(fit?.value);
  const answers = new Map(contexts.map((context) => [context, [askNodes(context), ...(state.q.trim() ? [askPods(context)] : [])]]));
  const all = [...answers].flatMap(([context, [nodes, pods]]) =>
    tilesOf(context, ofContext(nodes.value?.nodes ?? [], context.name), ofContext(pods?.value?.pods ?? [], context.name)));
  const chosen = all.filter(({ context, node, model }) =>
    (!state.model || model === state.model) && (!fit || (context.name === placed.context && placed.names.has(node.name))));
  const byContext = groupBy(found(chosen, ({ context, node, row, pods }) => {
    const own = nodeFields(context, node, row);
    return [own, ...pods.map((pod) => [...own, ...podFields(pod)])];
  }), (tile) => tile.context);
  const isInDoubt = (context) => pending(...answers.get(context)) || !answers.get(context)[0].value.complete;
  const shown = contexts.filter((context) => byContext.has(context) || isInDoubt(context) || !(isNarrowed() || fit));
  return html`
    <${Filters} example="ml, zone=a, stranded, node=gpu-1">
      <${GroupChoice} keys=${new Set(all.flatMap(({ node }) => Object.keys(node.labels ?? {})))} />
    <//>
    <ul id="legend" class="legend" aria-label="One cell is one device">${LEGEND.map((kind) => html`<li><i class="cell ${kind}" />${kind}</li>`)}</ul>
    ${state.marked && html`<p class="note">${fit
      ? html`Only the nodes of <${Link} to=${{ view: "fit", marked: "" }}>the answer<//>.`
      : html`This link was to the nodes of a pasted manifest, which a link cannot carry. <${Link} to=${{ view: "fit", marked: "" }}>Paste it again<//>.`}</p>`}
    <div id="contexts">
      ${(fit && pending(fit)) ?? shown.map((context) => html`
        <${Context} key=${context.name} context=${context} tiles=${byContext.get(context) ?? []} answers=${answers.get(context)}
          placed=${context.name === placed.context ? placed.names : new Set()} />`)}
      ${!shown.length && !(fit && pending(fit)) && html`<p class="muted">${fit && !fit.value.fits ? "It does not fit any more." : "No node matches."}</p>`}
    </div>`;
}
