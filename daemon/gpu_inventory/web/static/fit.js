// The fit form, and its answer with the question and the reasons.

import { current, data, fitParameters, isAsked } from "./data.js";
import { byId, el, fill, link, number, plural, sync } from "./dom.js";
import { contextName } from "./filters.js";
import { modelCards } from "./overview.js";
import { amend, go, linkTo, state } from "./state.js";

const MOST_NAMES = 4;
// Warnings about the question itself, which no context's entry repeats.
const ABOUT_THE_QUESTION = ["unknown_model", "memory_in_bytes"];

const form = byId("fit-form");

function formValues() {
  const given = new FormData(form);
  return Object.fromEntries([...form.elements].filter(({ name }) => name).map(({ name }) => [name, given.get(name) ?? ""]));
}

function drawForm() {
  // The chosen model stays an option while no context has it, as after a restart of the daemon.
  const names = new Set(["", ...modelCards().map((card) => card.model), state.gpu]);
  for (const { headroom } of data.inventory.contexts) for (const { model } of headroom) names.add(model);
  sync(form.elements.gpu, [...names], (name) => name, (name) => new Option(name || "Any GPU", name), () => {});
  for (const input of form.querySelectorAll("[name]")) {
    if (input.type === "checkbox" || input.type === "radio") input.checked = state[input.name] === input.value;
    else if (input.value !== state[input.name]) input.value = state[input.name];
  }
  for (const part of form.querySelectorAll("[data-job]")) {
    part.hidden = (part.dataset.job === "manifest") !== (state.job === "manifest");
    for (const input of part.querySelectorAll("[data-required]")) input.required = !part.hidden;
  }
}

export function markedNodes() {
  const [best] = current("fit")?.value?.contexts ?? [];
  const places = best?.fits ? best.pod_sets.flatMap((set) => set.placement) : [];
  return { context: best?.name, names: new Set(places.map((place) => place.node)) };
}

function question({ pod_sets: sets }) {
  const { model, count, replicas, cpu, memory, namespace, queue, same, preempt } = fitParameters();
  const role = (set) => {
    const devices = Object.entries(set.accelerators).map(([resource, each]) => `${each} × ${resource}`);
    return `${set.name}: ${plural(set.replicas, "pod")}${devices.length ? ` of ${devices.join(" and ")}` : ""}`;
  };
  const bytes = /^[\d.]+$/.test(memory) ? `${number(Number(memory))} bytes` : memory;
  const parts = state.job === "manifest"
    ? [sets.map(role).join("; "), model && `on ${model}`]
    : [`${plural(Number(replicas), "replica")} of ${count} × ${model || "any GPU"}`, cpu && `${cpu} CPUs`, memory && `${bytes} of memory`];
  parts.push(namespace && `in namespace ${namespace}`, queue && `in queue ${queue}`, same && "in one zone", preempt && "may preempt");
  return parts.filter(Boolean).join(", ");
}

function some(items) {
  const shown = items.slice(0, MOST_NAMES).flatMap((item, index) => (index ? [", ", item] : [item]));
  return items.length > MOST_NAMES ? [...shown, ` and ${items.length - MOST_NAMES} more`] : shown;
}

function reasons({ name, fits, pod_sets: sets, lacks, in_the_way: pods, growth, warnings }) {
  const role = (set) => sets.length > 1 && set && `${set}: `;
  const nodeLink = ({ node }) => link(node, linkTo({ context: name, node }));
  const placed = fits ? sets.filter((set) => set.placement.length) : [];
  return [
    ...placed.map((set) => el("p", "muted", role(set.name), `${set.model ?? "no GPU"} on `, ...some(set.placement.map(nodeLink)))),
    ...lacks.map((lack) => el("p", "muted", role(lack.pod_set), lack.brief)),
    pods.length > 0 && el("p", fits ? "doubt" : "muted", fits ? "Evicts " : "In the way: ",
      ...some(pods.map((pod) => `${pod.namespace}/${pod.name}`))),
    growth && el("p", "muted", `${growth.possible ? "Could grow" : "Growth"}: ${growth.detail}`),
    ...(fits === null ? [] : warnings).map((warning) => el("p", "doubt", `Not exact: ${warning.detail}`)),
  ];
}

function contextItem(context, replicas) {
  const { name, fits, max_replicas: room, growth, admission } = context;
  const [style, verdict] = fits ? ["yes", `room for ${number(room)}`]
    : fits === null ? ["doubt", context.state === "live" ? "unknown" : `unknown: ${context.state}`]
    : admission?.admitted === false ? ["no", "not admitted"]
    : growth?.possible ? ["doubt", "could grow"]
    : ["no", room ? `only ${room} of ${replicas}` : "no room"];
  return el("li", "", el("div", "", contextName(name, "b"), el("span", style, verdict)), ...reasons(context));
}

function verdict({ fits, exact, contexts: [best] }, isInDoubt) {
  if (fits === null) return el("h3", "doubt", "Unknown: no live context has room");
  if (!fits) return el("h3", "no", exact ? "Does not fit now" : "Probably does not fit now");
  const evicted = best.in_the_way.length;
  return el("h3", evicted || isInDoubt ? "doubt" : "yes", exact ? "Fits in " : "Probably fits in ",
    contextName(best.name), evicted > 0 && `, by evicting ${plural(evicted, "pod")}`);
}

function describe(answer) {
  const { contexts, replicas } = answer;
  const doubts = answer.warnings.filter(({ reason }) => ABOUT_THE_QUESTION.includes(reason));
  const isRelevant = ({ model, fits, growth, rejected }) =>
    model || fits !== false || growth?.possible || rejected.some(({ reason }) => reason !== "other_model");
  const others = contexts.filter((context) => !isRelevant(context)).length;
  const marked = markedNodes().names.size;
  return [
    el("p", "question muted", question(answer)),
    ...doubts.map(({ detail }) => el("p", "alert warn", detail)),
    verdict(answer, doubts.length > 0),
    marked > 0 && link(`Show ${marked === 1 ? "its node" : `its ${marked} nodes`} on the map`,
      linkTo({ view: "nodes", marked: "1", model: "", q: "" }), "show-marked"),
    el("ul", "", ...contexts.filter(isRelevant).map((context) => contextItem(context, replicas)),
      others > 0 && el("li", "muted", `${plural(others, "context")} without this model`)),
  ];
}

export function drawFit(unanswered) {
  drawForm();
  const fetched = current("fit");
  const content = fetched?.value ? describe(fetched.value)
    : fetched ? [el("p", "no", fetched.refusal)]
    : [isAsked("fit") && el("p", "muted", unanswered)];
  fill(byId("fit-result"), ...content);
}

form.oninput = () => amend(formValues());
form.onsubmit = (event) => {
  event.preventDefault();
  go({ ...formValues(), asked: "1" });
};
byId("fit-result").onclick = ({ target }) => {
  // After the link has been followed, and the map has shrunk.
  if (target.matches(".show-marked")) setTimeout(() => byId("tabs").scrollIntoView());
};
