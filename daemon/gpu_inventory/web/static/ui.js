// The parts that views are built of. Preact puts whatever comes from a cluster in as text, and
// updates keyed elements in place.

import { inventory } from "./data.js";
import { go, linkTo } from "./state.js";
import htm from "./vendor-htm.js";
import { h } from "./vendor-preact.js";

export const html = htm.bind(h);

export const KINDS = ["whole", "slice", "shared"];
export const OTHER_TEAMS = "(other)";
const MOST_ROWS = 200;
const MOST_NAMES = 4;

export const number = (count) => (count === null ? "?" : count.toLocaleString("en"));
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const amount = (count, kind) => (kind === "whole" ? number(count) : plural(count, kind === "slice" ? "slice" : "share"));
export const sum = (items, countOf) => items.reduce((total, item) => total + (countOf(item) ?? 0), 0);
export const devices = (asked) => Object.entries(asked).map(([resource, count]) => `${count} × ${resource}`).join(", ");

export function duration(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.round(seconds / size)}\u00a0${unit}`;
}

const secondsSince = (time) => (Date.now() - Date.parse(time)) / 1000;
export const age = (since) => (since ? duration(Math.max(0, secondsSince(since))) : "");
export const when = (time) => (secondsSince(time) < 0 ? `in ${duration(-secondsSince(time))}` : "now past");

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

export function Link({ to, children, ...attributes }) {
  const follow = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(to);
  };
  return html`<a href=${linkTo(to)} onClick=${follow} ...${attributes}>${children}</a>`;
}

export const NodeLink = ({ context, node }) => html`<${Link} to=${{ context, node, why: "" }}>${node}<//>`;

// A few, with commas, and the rest on demand.
export function Some({ items }) {
  const joined = (some) => some.flatMap((item, index) => (index ? [", ", item] : [item]));
  const rest = items.slice(MOST_NAMES);
  return [joined(items.slice(0, MOST_NAMES)), rest.length > 0 && html` <details><summary>and ${rest.length} more</summary>${joined(rest)}</details>`];
}

export const contextNamed = (name) => inventory().contexts.find((context) => context.name === name);
export const shortName = (name) => contextNamed(name)?.display_name ?? name;

// A context as people read it: its short name, and the real one on hover.
export const ContextName = ({ name }) => html`<span class="context-name" title=${name}>${shortName(name)}</span>`;

export function StateBadge({ context }) {
  if (!context || context.state === "live") return null;
  const { state, age_seconds: seconds } = context;
  const old = state === "stale" && seconds ? `, ${duration(seconds)} old` : "";
  return html` <span class="badge ${state === "syncing" ? "warn" : "bad"}">${state}${old}</span>`;
}

export const Place = ({ name }) => html`<${ContextName} name=${name} /><${StateBadge} context=${contextNamed(name)} />`;

export const Meter = ({ part, whole }) =>
  html`<span class="meter"><i style=${{ width: `${Math.min(100, (100 * part) / (whole || 1))}%` }} /></span>`;

// `columns` has a function for each heading. On a narrow screen each cell shows its own.
export function Table({ columns, items, keyOf }) {
  const rest = items.length - MOST_ROWS;
  return html`
    <table>
      <thead><tr>${Object.keys(columns).map((heading) => html`<th>${heading}</th>`)}</tr></thead>
      <tbody>${items.slice(0, MOST_ROWS).map((item) => html`
        <tr key=${JSON.stringify(keyOf(item))}>
          ${Object.entries(columns).map(([heading, cellOf]) => html`<td data-heading=${heading}>${cellOf(item)}</td>`)}
        </tr>`)}
      </tbody>
    </table>
    ${rest > 0 && html`<p class="muted">${number(rest)} more; narrow the filter to see them.</p>`}`;
}

export const Choices = ({ label, field, chosen, choices }) => html`
  <nav class="tabs small" aria-label=${label}>${choices.map(([value, title]) =>
    html`<${Link} key=${value} to=${{ [field]: value }} aria-current=${value === chosen ? "true" : null}>${title}<//>`)}
  </nav>`;
