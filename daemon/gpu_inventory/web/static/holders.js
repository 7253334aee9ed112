// One node, and who holds its devices.

import { getAll } from "./api.js";
import { byId, duration, el, fill, number } from "./dom.js";
import { stateBadge } from "./overview.js";

function table(headings, rows) {
  const row = (tag, cells) => el("tr", "", ...cells.map((cell) => el(tag, "", cell)));
  return el("table", "", row("th", headings), ...rows.map((cells) => row("td", cells)));
}

function left({ allocatable, used }, unit) {
  const free = used === null ? null : Math.floor(Math.max(0, allocatable - used) / unit);
  return `${number(free)} of ${number(Math.floor(allocatable / unit))}`;
}

function podRow(pod) {
  const labels = Object.entries(pod.labels).map(([key, value]) => `${key}=${value}`);
  const age = pod.started ? duration(Math.max(0, (Date.now() - Date.parse(pod.started)) / 1000)) : "";
  return [
    `${pod.namespace}/${pod.name}`,
    pod.accelerators.map((held) => `${held.count} × ${held.model}`).join(", "),
    [pod.owner?.kind, ...labels].filter(Boolean).join(", "),
    `${pod.terminating ? "Terminating" : pod.phase} ${age}`,
  ];
}

export async function describeNode(context, node) {
  if (!context || !node) return [el("p", "muted", "This node is gone.")];
  const pods = await getAll("pods", { context: context.name, node: node.name });
  const reasons = node.reasons.map(({ reason, key, value, effect }) =>
    el("span", "badge warn", reason === "taint" ? `taint ${key}=${value}:${effect}` : reason.replace("_", " ")));
  const usageKnown = node.accelerators.every((row) => row.used !== null);
  const counts = ["free", "used", "unavailable", "allocatable", "capacity"];
  return [
    el("p", "muted", `${context.name} · ${left(node.cpu_millis, 1000)} CPUs and ${left(node.memory_bytes, 2 ** 30)} GiB left `,
      stateBadge(context), ...reasons),
    table(["model", ...counts], node.accelerators.map((row) => [row.model, ...counts.map((count) => number(row[count]))])),
    pods.length
      ? table(["pod", "holds", "owner", "status"], pods.map(podRow))
      : table(["pod"], [[usageKnown ? "No pod holds a device here." : "Not known."]]),
  ];
}

export function openDialog(name) {
  byId("node-title").textContent = name;
  fill(byId("node-body"), el("p", "muted", "Loading"));
  byId("node").showModal();
}
