// The views that are tables: holders, pending pods, and queues with headroom and holds.

import { current, data } from "./data.js";
import { UNITS, age, byId, el, fill, link, number, table } from "./dom.js";
import { contextName, isFound, isPodFound, view } from "./filters.js";
import { stateBadge } from "./overview.js";
import { linkTo, state } from "./state.js";

const MOST_ROWS = 200;

function listing(headings, items, cellsOf, none) {
  if (!items.length) return el("p", "muted", state.q || state.model ? "Nothing matches." : none);
  const rest = items.length - MOST_ROWS;
  return el("div", "", table(headings, items.slice(0, MOST_ROWS).map(cellsOf)),
    rest > 0 && el("p", "muted", `${number(rest)} more; narrow the filter to see them.`));
}

function place(name) {
  const context = data.inventory.contexts.find((entry) => entry.name === name);
  return el("span", "", contextName(name), " ", context && stateBadge(context));
}

function leftOut(contexts, isLeftOut) {
  const names = contexts.filter(isLeftOut).map((context) => context.display_name ?? context.name);
  return names.length > 0 && el("p", "doubt", `Not known for ${names.join(", ")}.`);
}

function meter(part, whole) {
  const bar = el("span", "meter", el("i"));
  bar.firstChild.style.width = `${Math.min(100, (100 * part) / (whole || 1))}%`;
  return bar;
}

function groupings() {
  const labels = new Set(data.inventory.contexts.flatMap((context) => context.pod_labels));
  const choices = [["namespace", "Namespace"], ["owner", "Job"], ...[...labels].map((key) => [`label:${key}`, `Label ${key}`])];
  return el("nav", "tabs small", ...choices.map(([by, title]) =>
    Object.assign(link(title, linkTo({ by })), { ariaCurrent: by === state.by ? "true" : null })));
}

function holders({ usage, contexts }) {
  const label = state.by.startsWith("label:") ? state.by.slice("label:".length) : null;
  // What the filter takes to find this holder's pods.
  const searchFor = ({ key }) => (label ? `${label}=${key}` : state.by === "owner" ? key.replace("/Pod/", "/") : `${key}/`);
  const rows = usage.filter((row) => isFound(row.key === null ? "" : searchFor(row), row.model));
  const most = rows.reduce((largest, row) => Math.max(largest, row.used), 0);
  return [
    leftOut(contexts, (context) => context.state !== "live"),
    listing([label ?? (state.by === "owner" ? "job" : "namespace"), "model", "holds", "pods", "oldest"], rows, (row) => [
      row.key === null ? el("span", "muted", "no such label") : link(row.key, linkTo({ view: "nodes", q: searchFor(row), marked: "" })),
      row.model,
      el("span", "amount", `${number(row.used)}${UNITS[row.kind] ?? ""}`, meter(row.used, most)),
      number(row.pods),
      age(row.oldest_started),
    ], "No pod holds a device."),
  ];
}

function whyItWaits({ waiting }) {
  if (waiting?.gates.length) return `Gated by ${waiting.gates.join(", ")}`;
  return waiting?.message ?? waiting?.reason ?? "The scheduler has not tried it yet.";
}

function pending() {
  const { contexts } = data.inventory;
  const pods = contexts.flatMap(({ name, display_name: short, accelerators }) => {
    const offersModel = ({ resource }) => accelerators.some((row) => row.model === state.model && row.resource === resource);
    return data.details.get(name).waiting
      .filter((pod) => isPodFound(pod) || isFound(name, short))
      .filter((pod) => !state.model || pod.accelerators.some(offersModel));
  });
  pods.sort((a, b) => (a.created ?? "").localeCompare(b.created ?? ""));
  return [
    leftOut(contexts, (context) => context.state !== "stale" && context.state !== "live"),
    listing(["pod", "context", "asks for", "waiting", "why"], pods, (pod) => [
      `${pod.namespace}/${pod.name}`,
      place(pod.context),
      pod.accelerators.map(({ count, resource }) => `${count} × ${resource}`).join(", "),
      age(pod.created),
      whyItWaits(pod),
    ], "No pod waits for a device."),
  ];
}

function queues({ queues: limits, holds, warnings }) {
  const isOfModel = ({ model }) => !state.model || model === state.model;
  const headroom = data.inventory.contexts.flatMap(({ name, headroom: rows }) => rows.map((row) => ({ ...row, context: name })));
  const nameOf = ({ namespace, name }) => (namespace ? `${namespace}/${name}` : name);
  return [
    el("h3", "", "Quotas and queues"),
    ...warnings.filter(({ reason }) => reason === "unchecked").map(({ detail }) => el("p", "doubt", detail)),
    listing(["name", "context", "resource", "used", "available", "waiting"], limits.filter((row) => isFound(nameOf(row), row.context)), (row) => [
      el("span", "", nameOf(row), el("small", "muted", row.kind)),
      place(row.context),
      el("span", "", row.resource, row.flavor && el("small", "muted", row.flavor)),
      el("span", "amount", `${number(row.used)} of ${number(row.limit)}`, meter(row.used, row.limit)),
      number(row.available),
      row.waiting === null ? "" : number(row.waiting),
    ], "No quota or queue limits an accelerator."),
    el("h3", "", "Headroom"),
    listing(["model", "context", "may still add"], headroom.filter((row) => isOfModel(row) && isFound(row.model, row.context)), (row) => [
      row.model, place(row.context), row.count === null ? "no known limit" : `${number(row.count)}${UNITS[row.kind] ?? ""}`,
    ], "No context is known to be able to add nodes."),
    el("h3", "", "Holds"),
    listing(["model", "context", "devices", "pods bound", "ends"], holds.filter((hold) => isOfModel(hold) && isFound(hold.id, hold.context)), (hold) => [
      el("span", "", hold.model ?? "none", el("small", "muted", hold.id)),
      place(hold.context),
      number(hold.devices),
      `${hold.bound} of ${hold.replicas}`,
      new Date(hold.expires).toLocaleTimeString(),
    ], "No room is set aside."),
  ];
}

export function drawList(unanswered) {
  const fetched = current("list");
  const body = view() === "pending" ? pending()
    : !fetched?.value ? [el("p", fetched ? "no" : "muted", fetched?.refusal ?? unanswered)]
    : view() === "holders" ? holders(fetched.value)
    : queues(fetched.value);
  fill(byId("list-head"), view() === "holders" && groupings());
  fill(byId("list-body"), ...body);
}
