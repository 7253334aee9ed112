// The nodes and pods of one context, and the fields by which the filter finds them.

import { ask, inventory } from "./data.js";
import { contextFields, FIELDS, labelFields, terms } from "./filter.js";
import { state } from "./state.js";

// A context's name may look like a glob, and match others too.
export const ofContext = (items, name) => items.filter(({ context }) => context === name);

export function askNodes({ name, missing }, all = missing.length > 0) {
  const podLabels = inventory().contexts.flatMap((context) => context.pod_labels);
  const filtered = terms().map(({ field }) => field?.replace(/^label:/, ""));
  const label = [state.group, ...filtered].filter((key) => key && ![...FIELDS, ...podLabels, "zone"].includes(key));
  return ask("v1/nodes", { context: name, all, label });
}

export const askPods = ({ name }) => ask("v1/pods", { context: name });

export const unhealthy = (row) => Math.max(0, row.capacity - row.allocatable);

// What can be said of a node, or of one model's devices on it.
export function marksOf(node, row) {
  const counts = row ? { free: row.free - row.held, held: row.held, stranded: row.stranded, unavailable: row.unavailable, unhealthy: unhealthy(row) } : {};
  return [
    ...Object.keys(counts).filter((name) => counts[name] > 0),
    ...node.reasons.map(({ reason }) => (reason === "taint" ? "tainted" : reason)),
    node.sick?.length > 0 && "sick",
    node.missing && "missing",
  ].filter(Boolean);
}

export const nodeFields = (context, node, row) => [
  ...contextFields(context), ["node", node.name], ["model", row?.model ?? node.missing],
  ...marksOf(node, row).map((mark) => ["is", mark]), ...labelFields(node.labels),
];
