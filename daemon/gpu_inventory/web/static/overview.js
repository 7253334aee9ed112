// What is free by model, and what is not to be trusted.

import { data } from "./data.js";
import { UNITS, byId, duration, el, fill, number, plural, sync } from "./dom.js";
import { contextName } from "./filters.js";
import { go, state as chosen } from "./state.js";

const STATES = {
  syncing: "is still syncing: it has no counts yet",
  failed: "has failed: it has no counts",
  partial: "is partial: its usage is unknown",
  stale: "is stale: its counts are left out",
};
const MOST_PLACES = 4;
const MOST_ALERTS = 5;

export function drawAlerts() {
  const { contexts, warnings } = data.inventory;
  byId("simulated").hidden = !warnings.some((warning) => warning.reason === "simulated");
  const troubled = contexts.filter((context) => context.state !== "live");
  const alerts = troubled.slice(0, MOST_ALERTS).map(({ name, state, error }) =>
    el("p", state === "syncing" ? "alert warn" : "alert",
      el("b", "", contextName(name), ` ${STATES[state] ?? `is ${state}`}. `), error && `(${error.detail})`));
  const more = troubled.length - alerts.length;
  fill(byId("alerts"), ...alerts, more > 0 && el("p", "alert", `${more} more are not live; see the map.`));
  const live = contexts.length - troubled.length;
  byId("summary").textContent = `${live} of ${plural(contexts.length, "context")} live`;
}

export function stateBadge({ state, age_seconds: age }) {
  if (state === "live") return null;
  const old = state === "stale" && age !== null ? `, ${duration(age)} old` : "";
  return el("span", state === "syncing" ? "badge warn" : "badge bad", state + old);
}

// A model that only contexts without a live count have is shown as unknown, not dropped.
export function modelCards() {
  const { contexts, totals } = data.inventory;
  const cards = new Map(totals.map((total) => [total.model, { ...total, places: [] }]));
  for (const { name, display_name: short, state, accelerators } of contexts) {
    for (const { model, kind, free, largest_free: largest } of accelerators) {
      if (!cards.has(model)) cards.set(model, { model, kind, free: null, places: [] });
      cards.get(model).places.push({ name, short, state, largest, free: state === "live" ? free : -1 });
    }
  }
  const order = (card) => Object.keys(UNITS).indexOf(card.kind);
  return [...cards.values()].sort((a, b) => order(a) - order(b) || a.model.localeCompare(b.model));
}

function press({ model }) {
  go(model === chosen.model ? { model: "", gpu: "" } : { model, gpu: model, marked: "" });
}

export function drawModels() {
  const make = (card) => Object.assign(el("button", "model"), { onclick: () => press(card) });
  const items = modelCards().map((card) => ({ ...card, chosen: card.model === chosen.model }));
  sync(byId("models"), items, (card) => card.model, make, drawCard);
}

function drawCard(button, card) {
  const bar = el("span", "bar");
  for (const part of card.free === null ? [] : ["free", "unavailable", "used"]) {
    if (card[part]) bar.appendChild(el("i", part)).style.flexGrow = card[part];
  }
  const places = [...card.places].sort((a, b) => b.free - a.free);
  const row = (left, right, style) => el("span", "where", left, el("span", style, right));
  const shown = card.chosen || places.length === MOST_PLACES + 1 ? places : places.slice(0, MOST_PLACES);
  const largest = Math.max(0, ...places.filter((place) => place.free >= 0).map((place) => place.largest));
  const of = card.free === null ? "not known" : `of ${number(card.allocatable)}${UNITS[card.kind] ?? ""}`;
  button.setAttribute("aria-pressed", card.chosen);
  fill(button,
    el("span", "name", card.model),
    el("span", "count muted", el("b", card.free ? "" : "none", number(card.free)), ` ${of}`),
    bar,
    ...shown.map(({ name, state, free }) =>
      free < 0 ? row(contextName(name), state, "no") : row(contextName(name), number(free), "")),
    places.length > shown.length && el("span", "where more", `Show ${places.length - shown.length} more`),
    card.free > 0 && el("span", "largest muted", `up to ${number(largest)} on one node`));
}
