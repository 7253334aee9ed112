// One node, and who holds its devices.

import { current, data } from "./data.js";
import { age, byId, el, fill, number, table } from "./dom.js";
import { contextName, labelsOf } from "./filters.js";
import { stateBadge } from "./overview.js";
import { go, state } from "./state.js";

const CAUSES = {
  cordoned: "the node is cordoned",
  not_ready: "the node is not Ready",
  taint: "the node has a taint that the daemon's settings do not tolerate",
  usage_unknown: "what the node's pods use is not known",
  pool_incomplete: "their driver has not published its whole pool",
  device_taint: "the devices are tainted",
  card_full: "their cards have no memory left",
};

const dialog = byId("node");

function left({ allocatable, used }, unit) {
  const free = used === null ? null : Math.floor(Math.max(0, allocatable - used) / unit);
  return `${number(free)} of ${number(Math.floor(allocatable / unit))}`;
}

function reasonBadge({ reason, key, value, effect }) {
  const text = reason === "taint" ? `taint ${key}${value ? `=${value}` : ""}:${effect}` : reason.replaceAll("_", " ");
  return el("span", "badge warn", text);
}

function devices(row) {
  const unhealthy = Math.max(0, row.capacity - row.allocatable);
  const usual = [`${number(row.free)} free`, `${number(row.used)} used`];
  const others = Object.entries({ unavailable: row.unavailable, unhealthy, held: row.held, stranded: row.stranded });
  return el("div", "devices",
    el("p", "", el("b", "", `${row.capacity} × ${row.model}`), " ", el("span", "muted", row.resource)),
    el("p", "", [...usual, ...others.filter(([, count]) => count).map(([name, count]) => `${number(count)} ${name}`)].join(" · ")),
    unhealthy > 0 && el("p", "no", `Unhealthy: the node has ${row.capacity}, and its device plugin offers ${row.allocatable}. The plugin's log says what failed.`),
    row.unavailable > 0 && el("p", "doubt", `Unavailable: ${CAUSES[row.unavailable_reason] ?? row.unavailable_reason}.`),
    row.held > 0 && el("p", "muted", "Held: free, but set aside for a job that is on its way."),
    row.stranded > 0 && el("p", "doubt", "Stranded: free, but the node has no CPU, memory or pod slot to go with them."));
}

function podRow(pod) {
  return [
    el("span", "", `${pod.namespace}/${pod.name}`, el("small", "muted", labelsOf(pod).join(", "))),
    el("span", "amount", pod.accelerators.map((held) => `${held.count} × ${held.model}`).join(", ")),
    pod.owner ? `${pod.owner.kind} ${pod.owner.name}` : "",
    el("span", "amount", `${pod.terminating ? "Terminating" : pod.phase} ${age(pod.started)}`),
  ];
}

function describe(context, node, unanswered) {
  const fetched = current("nodePods");
  const usageKnown = !node.reasons.some(({ reason }) => reason === "usage_unknown");
  const note = !fetched?.value ? (fetched?.refusal ?? unanswered) : usageKnown ? "No pod holds a device here." : "Its pods are not known.";
  return [
    el("p", "muted facts", contextName(context.name),
      el("span", "", `${left(node.cpu_millis, 1000)} CPUs and ${left(node.memory_bytes, 2 ** 30)} GiB left`),
      stateBadge(context), ...node.reasons.map(reasonBadge)),
    node.missing && el("p", "alert", `It is Ready and should offer ${node.missing}, but offers none. Check its driver and device plugin.`),
    ...node.accelerators.map(devices),
    fetched?.value?.length ? table(["pod", "holds", "owner", "status"], fetched.value.map(podRow)) : el("p", "devices muted", note),
  ];
}

export function drawNode(unanswered) {
  if (!state.node) return dialog.close();
  const context = data.inventory.contexts.find(({ name }) => name === state.context);
  const node = data.details.get(state.context)?.nodes.find(({ name }) => name === state.node);
  const gone = context && context.state !== "live" ? `Not known: its context is ${context.state}.` : "This node is gone, or has no accelerators.";
  byId("node-title").textContent = state.node;
  fill(byId("node-body"), ...(node ? describe(context, node, unanswered) : [el("p", "muted", gone)]));
  if (!dialog.open) dialog.showModal();
}

const leave = (event) => {
  event.preventDefault();
  go({ context: "", node: "" });
};
dialog.oncancel = dialog.onsubmit = leave;
