// The tabs, and what narrows the view under them.

import { data } from "./data.js";
import { byId, el, fill, link } from "./dom.js";
import { amend, linkTo, state } from "./state.js";

const VIEWS = { nodes: "Nodes", holders: "Holders", pending: "Pending", queues: "Queues" };

export const view = () => (Object.hasOwn(VIEWS, state.view) ? state.view : "nodes");

export function isFound(...texts) {
  const wanted = state.q.trim().toLowerCase();
  return texts.some((text) => text?.toLowerCase().includes(wanted));
}

export const labelsOf = (pod) => Object.entries(pod.labels).map(([key, value]) => `${key}=${value}`);

export const isPodFound = ({ namespace, name, owner, labels }) =>
  isFound(`${namespace}/${name}`, owner && `${namespace}/${owner.kind}/${owner.name}`, ...labelsOf({ labels }));

// A context as people read it: its short name, and the real one on hover.
export function contextName(name, tag = "span") {
  const context = data.inventory.contexts.find((entry) => entry.name === name);
  return Object.assign(el(tag, "context-name", context?.display_name ?? name), { title: name });
}

export function drawFilters() {
  for (const tab of byId("tabs").children) {
    tab.href = linkTo({ view: tab.dataset.view });
    tab.ariaCurrent = tab.dataset.view === view() ? "page" : null;
  }
  if (byId("search").value !== state.q) byId("search").value = state.q;
  const chip = (text, changes) => Object.assign(link(`${text} ✕`, linkTo(changes), "chip"), { ariaLabel: `Clear: ${text}` });
  fill(byId("chips"),
    state.model && chip(`Only ${state.model}`, { model: "" }),
    state.marked && view() === "nodes" && chip("Only the nodes of the answer", { marked: "" }));
  byId("contexts").hidden = byId("legend").hidden = view() !== "nodes";
  byId("list").hidden = view() === "nodes";
  document.title = view() === "nodes" ? "GPU inventory" : `${VIEWS[view()]} · GPU inventory`;
}

byId("tabs").append(...Object.entries(VIEWS).map(([name, title]) => {
  const tab = link(title, "#");
  tab.dataset.view = name;
  return tab;
}));
byId("search").oninput = ({ target }) => amend({ q: target.value });
