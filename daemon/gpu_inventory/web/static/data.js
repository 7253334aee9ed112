// What has been fetched from the daemon for the present state.

import { get, getAll, postYaml } from "./api.js";
import { state } from "./state.js";

export const data = {
  inventory: null,
  details: new Map(), // By context: its nodes, its pending pods and, for the filter, all its pods.
  // Each of these is `{ key, value }` or `{ key, refusal }`. See `current`.
  list: null,
  fit: null,
  nodePods: null,
};

const outdated = new Set();

export function outdate(context) {
  for (const name of context === undefined ? data.details.keys() : [context]) outdated.add(name);
}

export function fitParameters() {
  const { gpu: model, count, replicas, cpu, memory, namespace, queue, same, preempt } = state;
  const size = state.job === "manifest" ? {} : { count, replicas, cpu: cpu.trim(), memory: memory.trim() };
  return { model, ...size, namespace: namespace.trim(), queue: queue.trim(), same, preempt };
}

// For each of them, what the state asks for: a key that names the question, and how to fetch it.
const QUESTIONS = {
  list() {
    const { view, by, model } = state;
    if (view === "holders") return [[view, by, model], () => get("v1/usage", { by, model })];
    const both = async () => ({ ...(await get("v1/holds")), ...(await get("v1/queues")) });
    return view === "queues" ? [view, both] : null;
  },
  fit() {
    const parameters = fitParameters();
    if (!state.asked) return null;
    if (state.job !== "manifest") return [parameters, () => get("v1/fit", parameters)];
    const { manifest } = state;
    return manifest.trim() ? [[parameters, manifest], () => postYaml("v1/fit", parameters, manifest)] : null;
  },
  nodePods() {
    const { context, node } = state;
    return node ? [[context, node], () => getAll("pods", { context, node })] : null;
  },
};

// What was fetched for another question is never shown for this one.
export function current(name) {
  const [key] = QUESTIONS[name]() ?? [];
  return key && data[name]?.key === JSON.stringify(key) ? data[name] : null;
}

export const isAsked = (name) => QUESTIONS[name]() !== null;

async function answer(name) {
  const [key, fetchIt] = QUESTIONS[name]() ?? [];
  if (!key) return null;
  try {
    return { key: JSON.stringify(key), value: await fetchIt() };
  } catch (error) {
    if (error.status !== 400 && error.status !== 413) throw error;
    return { key: JSON.stringify(key), refusal: error.message };
  }
}

async function detailsOf({ name: context, pending, missing }) {
  const [nodes, pods, waiting] = await Promise.all([
    getAll("nodes", { context, all: missing.length > 0 }),
    state.q ? getAll("pods", { context }) : null,
    pending?.length ? getAll("pods", { context, pending: true }) : [],
  ]);
  return { nodes, pods, waiting };
}

// `hasEvents` is false when nothing says which contexts have changed.
export async function refresh(hasEvents) {
  const inventory = await get("v1/inventory");
  if (!hasEvents && inventory.revision !== data.inventory?.revision) outdate();
  const details = new Map();
  const fetchContext = async (context) => {
    const known = data.details.get(context.name);
    const isDue = outdated.delete(context.name) || !known || (state.q && !known.pods);
    details.set(context.name, isDue ? await detailsOf(context) : known);
  };
  const [list, fit, nodePods] = await Promise.all([
    ...["list", "fit", "nodePods"].map(answer), ...inventory.contexts.map(fetchContext)]);
  Object.assign(data, { inventory, details, list, fit, nodePods });
}
