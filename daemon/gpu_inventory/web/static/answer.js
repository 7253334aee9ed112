// The answer to a fit: the question as the daemon read it, the verdict, and each context's reasons.

import { ask } from "./data.js";
import { term } from "./filter.js";
import { NO_FILTER, state } from "./state.js";
import { ContextName, contextNamed, devices, html, Link, NodeLink, number, OTHER_TEAMS, plural, Some } from "./ui.js";
import { pending } from "./unknown.js";

// Warnings about the question itself, which no context's entry repeats.
const ABOUT_THE_QUESTION = ["unknown_model", "memory_in_bytes"];

// Null if nothing is asked, or if the link has lost its manifest.
export function askFit() {
  const { job, gpu: model, count, replicas, cpu, memory, namespace, queue, same, preempt, manifest } = state;
  const common = { model, namespace: namespace.trim(), queue: queue.trim(), same, preempt };
  if (!state.asked || (job === "manifest" && !manifest.trim())) return null;
  return job === "manifest" ? ask("v1/fit", common, manifest) : ask("v1/fit", { ...common, count, replicas, cpu: cpu.trim(), memory: memory.trim() });
}

export function placedNodes(answer) {
  const [best] = answer?.contexts ?? [];
  const places = best?.fits ? best.pod_sets.flatMap((set) => set.placement) : [];
  return { context: best?.name, names: new Set(places.map((place) => place.node)) };
}

function question({ pod_sets: sets, replicas, namespaces, queues }) {
  const { gpu: model, count, cpu, memory, same, preempt } = state;
  const role = (set) => `${set.name}: ${plural(set.replicas, "pod")}${Object.keys(set.accelerators).length ? ` of ${devices(set.accelerators)}` : ""}`;
  const bytes = /^[\d.]+$/.test(memory) ? `${number(Number(memory))} bytes` : memory;
  const parts = state.job === "manifest"
    ? [sets.map(role).join("; "), model && `on ${model}`]
    : [`${plural(replicas, "replica")} of ${count} × ${model || "any GPU"}`, cpu && `${cpu} CPUs`, memory && `${bytes} of memory`];
  const within = (noun, names) => names.length > 0 && `in ${noun} ${names.join(" and ")}`;
  return [...parts, within("namespace", namespaces), within("queue", queues), same && "in one zone", preempt && "may preempt"].filter(Boolean).join(", ");
}

// Why the model takes no part in a context, where the reasons by node cannot tell.
function absence({ name, model: used, fits }, sets) {
  const context = contextNamed(name);
  if (used || fits !== false || !context) return null;
  const isMeant = ({ model }) => !state.gpu || model === state.gpu;
  const rows = context.accelerators.filter(isMeant);
  const asked = [...new Set(sets.flatMap((set) => Object.keys(set.accelerators)))];
  const lacking = context.missing.find(isMeant);
  if (rows.length && !asked.includes("*") && !rows.some(({ resource }) => asked.includes(resource))) {
    const way = ({ model, resource }) => `${model} ${resource.includes("/") ? "as" : "through DRA, by"} ${resource}`;
    return `It offers ${rows.map(way).join(" and ")}. The job asks for ${asked.join(" and ")}.`;
  }
  if (lacking) return `${plural(lacking.nodes, "Ready node")} should offer ${lacking.model}, and no device is there.`;
  return !rows.length && context.headroom.some(isMeant) ? `It has no node with ${state.gpu || "accelerators"} now.` : null;
}

function lacksTheModel({ name, fits, growth }) {
  const { accelerators = [], headroom = [], missing = [] } = contextNamed(name) ?? {};
  return state.gpu && fits === false && !growth?.possible && ![...accelerators, ...headroom, ...missing].some(({ model }) => model === state.gpu);
}

function Lacks({ lacks, role }) {
  const held = lacks.find(({ reason }) => reason === "held");
  if (!held) return lacks.map((lack) => html`<p class="muted">${role(lack.pod_set)}${lack.brief}</p>`);
  const links = held.holds.map((id) => html`<${Link} to=${{ view: "holders", ...NO_FILTER, q: term("hold", id) }}>${id}<//>`);
  return html`<div class="doubt">It would fit, but the room is ${held.brief}${links.length > 0 && html`: hold <${Some} items=${links} />`}</div>`;
}

function Reasons({ context, sets: asked }) {
  const { name, fits, pod_sets: sets, lacks, in_the_way: pods, growth, admission, warnings } = context;
  const role = (set) => sets.length > 1 && set && `${set}: `;
  const spot = ({ node, replicas }) => html`<${NodeLink} context=${name} node=${node} /> (${plural(replicas, "pod")})`;
  const named = (pod) => (pod.namespace === OTHER_TEAMS ? "another team's pod" : `${pod.namespace}/${pod.name}`);
  const absent = absence(context, asked);
  return html`
    ${fits && sets.filter((set) => set.placement.length).map((set) =>
      html`<div class="muted">${role(set.name)}${set.model ?? "no GPU"} on <${Some} items=${set.placement.map(spot)} /></div>`)}
    ${absent && html`<p class="muted">${absent}</p>`}
    <${Lacks} lacks=${lacks.filter(({ reason }) => !absent || reason !== "nodes")} role=${role} />
    ${pods.length > 0 && html`<div class=${fits ? "doubt" : "muted"}>${fits ? "Evicts " : "In the way: "}<${Some} items=${pods.map(named)} /></div>`}
    ${admission?.queue && html`<p class="muted">Through the ClusterQueue ${admission.queue}</p>`}
    ${growth && html`<p class="muted">${growth.possible ? "Could grow" : "Growth"}: ${growth.detail}</p>`}
    ${admission?.unchecked.length > 0 && html`<p class="doubt">Not checked: its ${admission.unchecked.join(" and ")} cannot be read</p>`}
    ${(fits === null && context.state !== "live" ? warnings.slice(0, 1) : warnings).map(({ detail }) =>
      html`<p class="doubt">${fits === null ? "" : "Not exact: "}${detail}</p>`)}`;
}

function outcome({ fits, state: contextState, max_replicas: room, growth, admission, lacks }, replicas) {
  if (fits) return ["yes", `room for ${number(room)}`];
  if (fits === null) return ["doubt", contextState === "live" ? "unknown" : `unknown: ${contextState}`];
  if (lacks.some(({ reason }) => reason === "held")) return ["doubt", "held"];
  if (admission?.admitted === false) return ["no", "not admitted"];
  if (growth?.possible) return ["doubt", "could grow"];
  return ["no", room ? `only ${room} of ${replicas}` : "no room"];
}

function Verdict({ answer: { fits, exact, contexts: [best] }, isInDoubt }) {
  if (fits === null) return html`<h2 class="doubt">Unknown: not every context could answer</h2>`;
  if (!fits) return html`<h2 class="no">${exact ? "Does not fit now" : "Probably does not fit now"}</h2>`;
  const evicted = best.in_the_way.length;
  const style = evicted || isInDoubt || !exact || best.admission?.unchecked.length ? "doubt" : "yes";
  return html`<h2 class=${style}>${exact ? "Fits in " : "Probably fits in "}<${ContextName} name=${best.name} />${evicted > 0 && `, by evicting ${plural(evicted, "pod")}`}</h2>`;
}

export function Answer() {
  const asked = askFit();
  if (!asked && state.asked) return html`<p class="alert warn">This link was to a pasted manifest, which a link cannot carry. Paste it into the form.</p>`;
  if (!asked) return html`<p class="muted">Describe a job to see where it would start now.</p>`;
  const waiting = pending(asked);
  if (waiting) return waiting;
  const answer = asked.value;
  const doubts = answer.warnings.filter(({ reason }) => ABOUT_THE_QUESTION.includes(reason));
  const without = answer.contexts.filter(lacksTheModel).length;
  const placed = placedNodes(answer).names.size;
  return html`
    <p class="question muted">${question(answer)}</p>
    ${doubts.map(({ detail }) => html`<p class="alert warn">${detail}</p>`)}
    <${Verdict} answer=${answer} isInDoubt=${doubts.length > 0} />
    ${placed > 0 && html`<${Link} class="show-marked" to=${{ view: "nodes", ...NO_FILTER, marked: "1" }}>Show ${placed === 1 ? "its node" : `its ${placed} nodes`} on the map<//>`}
    <ul>
      ${answer.contexts.filter((context) => !lacksTheModel(context)).map((context) => {
        const [style, words] = outcome(context, answer.replicas);
        return html`
          <li key=${context.name}>
            <div class="outcome"><b><${ContextName} name=${context.name} /></b><span class=${style}>${words}</span></div>
            <${Reasons} context=${context} sets=${answer.pod_sets} />
          </li>`;
      })}
      ${without > 0 && html`<li key="" class="muted">${plural(without, "context")} without ${state.gpu}</li>`}
    </ul>`;
}
