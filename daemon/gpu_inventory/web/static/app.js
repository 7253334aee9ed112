// Keeps the page in step with the daemon. Events say which contexts to fetch again.

import { Refused, follow, get, getAll, hasToken, setToken } from "./api.js";
import { byId, el, fill, sync } from "./dom.js";
import { describeFit } from "./fit.js";
import { describeNode, openDialog } from "./holders.js";
import { drawMap } from "./map.js";
import { drawAlerts, drawModels, modelCards } from "./overview.js";

const RETRY_MS = 2000;
const REST_MS = 300;
const AGE_MS = 5000;
// A node can change without its context's sums changing, which sends no event.
const SWEEP_MS = 30000;

const form = byId("fit-form");
const nodesOf = new Map();
const outdated = new Set();
const view = { model: "", search: "", placed: new Set() };
let inventory = null;
let question = null;
let opened = null;
let streaming = false;
let fetchedAt = null;
let wake = () => {};
let due = false;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function refreshSoon() {
  due = true;
  wake();
}

function showConnection(live) {
  byId("connection").textContent = live ? "Live" : "Disconnected";
  byId("connection").classList.toggle("live", live);
  byId("main").classList.toggle("old", !live);
  byId("node").classList.toggle("old", !live);
  byId("lost").hidden = live || !byId("sign-in").hidden;
  byId("lost").textContent = fetchedAt
    ? `Not current: the daemon does not answer. These numbers are from ${fetchedAt.toLocaleTimeString()}. Retrying.`
    : "The daemon does not answer. Retrying.";
}

function draw() {
  const cards = modelCards(inventory);
  drawAlerts(inventory);
  drawModels(cards, view.model, (model) => {
    form.elements.model.value = view.model = view.model === model ? "" : model;
    draw();
  });
  const names = ["", ...cards.map((card) => card.model)];
  sync(form.elements.model, names, (name) => name, (name) => new Option(name || "Any GPU", name), () => {});
  drawMap(inventory.contexts, nodesOf, view, (context, name) => {
    opened = { context, name };
    openDialog(name);
    refreshSoon();
  });
}

async function refreshFit() {
  view.placed = new Set();
  try {
    const answer = await get("v1/fit", question);
    const [best] = answer.contexts;
    view.placed = new Set(best.placement.map((place) => `${best.name}\n${place.node}`));
    fill(byId("fit-result"), ...describeFit(answer));
  } catch (error) {
    if (error.status !== 400) throw error;
    fill(byId("fit-result"), el("p", "no", error.message));
  }
}

async function refresh() {
  const latest = await get("v1/inventory");
  const names = latest.contexts.map((context) => context.name);
  for (const name of nodesOf.keys()) if (!names.includes(name)) nodesOf.delete(name);
  const wanted = names.filter((name) => outdated.delete(name) || !nodesOf.has(name));
  await Promise.all(wanted.map(async (context) => nodesOf.set(context, await getAll("nodes", { context }))));
  if (question) await refreshFit();
  if (byId("node").open) {
    const context = latest.contexts.find(({ name }) => name === opened.context);
    const node = nodesOf.get(opened.context)?.find(({ name }) => name === opened.name);
    fill(byId("node-body"), ...(await describeNode(context, node)));
  }
  inventory = latest;
  draw();
  if (streaming) fetchedAt = new Date();
  byId("main").hidden = !byId("sign-in").hidden;
  showConnection(streaming);
}

const outdateAll = () => nodesOf.forEach((_, name) => outdated.add(name));

async function keepRefreshing() {
  for (;;) {
    if (!due) await Promise.race([new Promise((resolve) => { wake = resolve; }), sleep(AGE_MS)]);
    due = false;
    if (!streaming) continue;
    if (document.hidden) {
      byId("main").classList.add("old"); // Until the refresh that showing the tab starts.
      continue;
    }
    const started = performance.now();
    await refresh().catch(() => {
      outdateAll();
      showConnection(false);
    });
    // A large fleet is refreshed less often, so that neither the daemon nor the tab is kept busy.
    await sleep(Math.min(AGE_MS, Math.max(REST_MS, 2 * (performance.now() - started))));
  }
}

function askForToken() {
  byId("sign-in").hidden = false;
  byId("main").hidden = byId("lost").hidden = true;
  byId("node").close();
  byId("connection").textContent = "Locked";
  if (hasToken()) byId("sign-in-note").textContent = "That token was refused. Try another.";
  byId("token").focus();
  return new Promise((resolve) => {
    byId("sign-in").onsubmit = (event) => {
      event.preventDefault();
      setToken(byId("token").value);
      byId("sign-in").reset();
      byId("sign-in").hidden = true;
      resolve();
    };
  });
}

async function keepFollowing() {
  for (;;) {
    const error = await follow((name, data) => {
      streaming = true;
      if (name === "inventory") outdateAll();
      else if (name === "context") outdated.add(data.name);
      refreshSoon();
    }).catch((thrown) => thrown);
    streaming = false;
    showConnection(false);
    await (error instanceof Refused && error.status === 401 ? askForToken() : sleep(RETRY_MS));
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  question = [...new FormData(form)];
  refreshSoon();
};
byId("search").oninput = ({ target }) => {
  view.search = target.value.trim().toLowerCase();
  draw();
};
document.onvisibilitychange = refreshSoon;
setInterval(outdateAll, SWEEP_MS);
keepRefreshing();
keepFollowing();
