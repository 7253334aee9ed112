// Keeps the page in step with the daemon and with the URL.

import { forgetToken, hasToken, setToken } from "./api.js";
import { current, data, isAsked, outdate, refresh } from "./data.js";
import { byId } from "./dom.js";
import { drawFilters } from "./filters.js";
import { drawFit } from "./fit.js";
import { drawList } from "./lists.js";
import { drawMap } from "./map.js";
import { drawNode } from "./node.js";
import { drawAlerts, drawModels } from "./overview.js";
import { state, watchState } from "./state.js";
import { isStreaming, keepFollowing } from "./stream.js";

const AGE_MS = 5000;
const POLL_MS = 500;
const RETRY_MS = 2000;
const REST_MS = 150;

let connection = "Connecting"; // or Live, Paused, Disconnected, Locked
let fetchedAt = null;
let isDue = true;
let wake = () => {};

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function refreshSoon() {
  isDue = true;
  wake();
}

function drawConnection() {
  const isLive = connection === "Live";
  byId("connection").textContent = connection;
  byId("connection").classList.toggle("live", isLive);
  byId("main").classList.toggle("old", !isLive);
  byId("node").classList.toggle("old", !isLive);
  byId("main").hidden = connection === "Locked" || !data.inventory;
  byId("sign-in").hidden = connection !== "Locked";
  byId("sign-out").hidden = connection === "Locked" || !hasToken();
  byId("lost").hidden = connection !== "Disconnected";
  byId("lost").textContent = fetchedAt
    ? `Not current: the daemon does not answer. These numbers are from ${fetchedAt.toLocaleTimeString()}. Retrying.`
    : "The daemon does not answer. Retrying.";
}

function draw() {
  drawConnection();
  if (connection === "Locked") byId("node").close();
  if (byId("main").hidden) return;
  const unanswered = connection === "Disconnected" ? "Not known: the daemon does not answer." : "Loading";
  drawAlerts();
  drawModels();
  drawFilters();
  drawFit(unanswered);
  if (byId("list").hidden) drawMap();
  else drawList(unanswered);
  drawNode(unanswered);
}

function askForToken() {
  byId("sign-in-note").textContent = hasToken() ? "That token was refused. Try another." : "It is kept in this tab only.";
  byId("sign-in-note").className = hasToken() ? "alert" : "muted";
  byId("token").focus();
  return new Promise((resolve) => {
    byId("sign-in").onsubmit = (event) => {
      event.preventDefault();
      setToken(byId("token").value);
      byId("sign-in").reset();
      resolve();
    };
  });
}

async function refreshOnce() {
  try {
    await refresh(isStreaming());
    [connection, fetchedAt] = ["Live", new Date()];
  } catch (error) {
    outdate();
    connection = error.status === 401 ? "Locked" : "Disconnected";
  }
}

async function keepRefreshing() {
  for (;;) {
    const pause = connection !== "Live" ? RETRY_MS : isStreaming() ? AGE_MS : POLL_MS;
    if (!isDue) await Promise.race([new Promise((resolve) => { wake = resolve; }), sleep(pause)]);
    isDue = false;
    if (document.hidden) {
      connection = "Paused";
      drawConnection();
      continue;
    }
    const started = performance.now();
    await refreshOnce();
    draw();
    if (connection === "Locked") await askForToken().then(refreshSoon);
    // A large fleet is refreshed less often, so that neither the daemon nor the tab is kept busy.
    else await sleep(Math.min(AGE_MS, Math.max(REST_MS, 2 * (performance.now() - started))));
  }
}

byId("sign-out").onclick = () => {
  forgetToken();
  location.reload();
};
document.addEventListener("visibilitychange", refreshSoon);
watchState(() => {
  draw();
  const lacksPods = state.q && [...data.details.values()].some(({ pods }) => !pods);
  if (lacksPods || ["list", "fit", "nodePods"].some((name) => isAsked(name) && !current(name))) refreshSoon();
});
keepRefreshing();
keepFollowing(() => connection !== "Locked", (context) => {
  outdate(context);
  refreshSoon();
});
