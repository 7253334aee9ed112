// A hub's members, and the contexts that each answers for.

import { inventory } from "./data.js";
import { term } from "./filter.js";
import { NO_FILTER } from "./state.js";
import { duration, groupBy, html, Link, Place, Some, Table } from "./ui.js";

function status([, contexts]) {
  const live = contexts.filter(({ state }) => state === "live").length;
  return html`<span class=${live === contexts.length ? "yes" : "no"}>${live} of ${contexts.length} live</span>`;
}

function confirmed([, contexts]) {
  const ages = contexts.map((context) => context.age_seconds);
  return ages.includes(null) ? "never" : `${duration(Math.max(...ages))} ago`;
}

const COLUMNS = {
  member: ([name]) => (name ? html`<${Link} to=${{ view: "nodes", ...NO_FILTER, q: term("member", name) }}>${name}<//>` : "the hub itself"),
  contexts: ([, contexts]) => html`<${Some} items=${contexts.map(({ name }) => html`<${Place} name=${name} />`)} />`,
  status,
  confirmed,
  trouble: ([, contexts]) => [...new Set(contexts.map(({ error }) => error?.detail).filter(Boolean))].join("; "),
};

export function Members() {
  const isWell = ([, contexts]) => contexts.every(({ state }) => state === "live");
  const members = [...groupBy(inventory().contexts, ({ member }) => member ?? "")].sort((a, b) => isWell(a) - isWell(b) || a[0].localeCompare(b[0]));
  return html`<section id="members" class="panel"><${Table} columns=${COLUMNS} items=${members} keyOf=${([name]) => name} /></section>`;
}
