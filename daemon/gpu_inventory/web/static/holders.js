// Who holds the devices, who of them is idle, and what is set aside for jobs on their way.

import { Filters } from "./controls.js";
import { ask, inventory } from "./data.js";
import { contextFields, found, ownerOf, podFields, term } from "./filter.js";
import { askNodes, askPods, nodeFields, ofContext } from "./fleet.js";
import { NO_FILTER, state } from "./state.js";
import {
  age, amount, Choices, contextNamed, devices, groupBy, html, KINDS, Link, Meter, NodeLink, number, OTHER_TEAMS, Place, plural, Some, sum,
  Table, when,
} from "./ui.js";
import { Doubts, Nothing, pending } from "./unknown.js";

const PERIODS = [["900", "15 min"], ["3600", "1 h"], ["21600", "6 h"], ["86400", "24 h"]];

const keyOfPod = (pod) => ({ namespace: pod.namespace, owner: ownerOf(pod) })[state.by] ?? pod.labels[state.by.replace("label:", "")] ?? null;
const placeFields = (name) => contextFields(contextNamed(name) ?? { name });
const NodesOf = ({ field, value }) => html`<${Link} to=${{ view: "nodes", ...NO_FILTER, model: state.model, q: term(field, value) }}>${value}<//>`;

// What the pods that match hold: one entry for each pod and model.
function matchingParts(answers) {
  const parts = answers.flatMap(([context, nodes, pods]) => {
    const byName = new Map(ofContext(nodes.value.nodes, context.name).map((node) => [node.name, node]));
    return ofContext(pods.value.pods, context.name).filter((pod) => byName.has(pod.node)).flatMap((pod) =>
      pod.accelerators.map(({ model, count }) => ({ context, node: byName.get(pod.node), pod, model, count })));
  });
  return found(parts, ({ context, node, pod, model }) =>
    [[...nodeFields(context, node, node.accelerators.find((row) => row.model === model)), ...podFields(pod)]]);
}

function narrowed(holders, parts) {
  const byKey = groupBy(parts, ({ pod }) => keyOfPod(pod));
  return holders.map((holder) => {
    const own = (byKey.get(holder.key) ?? []).filter((part) => holder.models.some(({ model }) => model === part.model));
    // Pods that share a device each list it.
    const models = holder.models
      .map(({ model, used }) => ({ model, used: Math.min(used, sum(own.filter((part) => part.model === model), (part) => part.count)) }))
      .filter(({ used }) => used);
    const [oldest] = own.map(({ pod }) => pod.started).filter(Boolean).sort();
    return { ...holder, models, inAll: holder.used, used: sum(models, ({ used }) => used), pods: new Set(own.map(({ pod }) => pod)).size, oldest_started: oldest };
  }).filter(({ used }) => used).sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || b.used - a.used);
}

function holderCell({ key }) {
  if (key === null) return html`<span class="muted">no such label</span>`;
  return key === OTHER_TEAMS ? html`<span class="muted">other teams</span>` : html`<${NodesOf} field=${state.by} value=${key} />`;
}

function Ranking() {
  const usage = ask("v1/usage", { by: state.by, model: state.model });
  const live = state.q.trim() ? inventory().contexts.filter((context) => context.state === "live") : [];
  const answers = live.map((context) => [context, askNodes(context), askPods(context)]);
  const waiting = pending(usage, ...answers.flatMap(([, ...both]) => both));
  if (waiting) return waiting;
  const models = groupBy(usage.value.usage, ({ key, kind }) => JSON.stringify([key, kind]));
  const all = usage.value.totals.map((total) => ({ ...total, models: models.get(JSON.stringify([total.key, total.kind])) }));
  const holders = state.q.trim() ? narrowed(all, matchingParts(answers)) : all;
  const most = (kind) => holders.find((holder) => holder.kind === kind).used;
  const columns = {
    [{ namespace: "namespace", owner: "job" }[state.by] ?? state.by.replace("label:", "label ")]: holderCell,
    holds: ({ used, kind, inAll = used }) => html`
      <span class="amount"><b>${amount(used, kind)}</b><${Meter} part=${used} whole=${most(kind)} /></span>
      ${inAll > used && html`<small class="muted">of ${number(inAll)} in all</small>`}`,
    models: (holder) => holder.models.map(({ model, used }) => `${number(used)}\u00a0${model}`).join(", "),
    pods: ({ pods }) => number(pods),
    oldest: (holder) => age(holder.oldest_started),
  };
  return html`
    <${Doubts} body=${usage.value} />
    ${holders.length ? html`<${Table} columns=${columns} items=${holders} keyOf=${({ key, kind }) => [key, kind]} />`
      : html`<${Nothing} body=${usage.value} none="No pod holds a device." />`}`;
}

const IDLE_COLUMNS = {
  holder: ({ namespace, kind, name }) => html`<${NodesOf} field="namespace" value=${namespace} /><small>${kind} ${name}</small>`,
  context: ({ context }) => html`<${Place} name=${context} />`,
  idle: ({ count, model }) => html`<b class="doubt">${number(count)}</b> ${model}`,
};

function Idle() {
  const answer = ask("v1/idle", { for_seconds: state.idle, model: state.model });
  const waiting = pending(answer);
  if (waiting) return waiting;
  const { idle, unknown, complete } = answer.value;
  const items = found(idle, ({ context, namespace, kind, name, model }) =>
    [[...placeFields(context), ["namespace", namespace], ["job", name], ["owner", `${namespace}/${kind}/${name}`], ["model", model]]]);
  return html`
    <${Doubts} body=${answer.value} />
    ${items.length ? html`<${Table} columns=${IDLE_COLUMNS} items=${items} keyOf=${({ count, ...holder }) => holder} />`
      : html`<${Nothing} body=${answer.value} isComplete=${complete && !unknown} none="Nobody was idle for that long." />`}
    ${unknown > 0 && html`<p class="doubt">Too little data on ${plural(unknown, "held device")}.</p>`}`;
}

const HOLD_COLUMNS = {
  hold: ({ id, devices: count, model, team }) => html`${number(count)} ${model ?? "devices"}${team && ` for ${team}`}<small class="muted">${id}</small>`,
  where: ({ context, nodes }) => html`
    <${Place} name=${context} />
    <small><${Some} items=${nodes.map((node) => html`<${NodeLink} context=${context} node=${node} />`)} /></small>`,
  bound: ({ bound, replicas }) => `${bound} of ${replicas}`,
  ends: ({ expires }) => when(expires),
};

function Holds() {
  const answer = ask("v1/holds");
  const waiting = pending(answer);
  if (waiting) return waiting;
  const holds = found(answer.value.holds.filter(({ model }) => !state.model || model === state.model), ({ id, context, model, team, nodes }) =>
    [[...placeFields(context), ["hold", id], ["model", model], ["team", team], ...nodes.map((node) => ["node", node])]]);
  const whose = ({ namespace }) => (namespace === OTHER_TEAMS ? "another team" : namespace ?? "no namespace");
  return html`
    <${Doubts} body=${answer.value} contexts=${inventory().contexts} />
    ${holds.length ? html`<${Table} columns=${HOLD_COLUMNS} items=${holds} keyOf=${({ id }) => id} />`
      : html`<${Nothing} body=${answer.value} none=${inventory().team ? "No room is set aside for your team." : "No room is set aside."} />`}
    ${answer.value.waiting.length > 0 && html`
      <h3>Waiting for a hold</h3>
      <ol>${answer.value.waiting.map((each) => html`<li>${devices(each.accelerators)} in ${whose(each)}, for ${age(each.since)}</li>`)}</ol>`}`;
}

export function Holders() {
  const labels = [...new Set(inventory().contexts.flatMap((context) => context.pod_labels))];
  const groupings = [["namespace", "Namespace"], ["owner", "Job"], ...labels.map((key) => [`label:${key}`, `Label ${key}`])];
  return html`
    <${Filters} example="ml, context=prod, node=gpu-1, pod=train-0" />
    <div class="columns">
      <section id="holders" class="panel">
        <div class="heading"><h2>In use</h2><${Choices} label="Rank by" field="by" chosen=${state.by} choices=${groupings} /></div>
        <${Ranking} />
      </section>
      <div>
        <section id="idle" class="panel">
          <div class="heading"><h2>Idle for</h2><${Choices} label="Idle for" field="idle" chosen=${state.idle} choices=${PERIODS} /></div>
          <${Idle} />
        </section>
        <section id="holds" class="panel"><div class="heading"><h2>Holds</h2></div><${Holds} /></section>
      </div>
    </div>`;
}
