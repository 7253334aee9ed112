// The one place that words what is not known. No view says "none" except through it.

import { ask } from "./data.js";
import { isNarrowed } from "./filter.js";
import { html, shortName } from "./ui.js";

const STATES = {
  syncing: "is still syncing: it has no counts yet",
  failed: "has failed: it has no counts",
  partial: "is partial: its usage is unknown",
  stale: "is stale: its counts are left out",
};
const MOST_NAMED = 5;
// The head of the page says the first, and the overview says why a context is not live.
const SAID_ELSEWHERE = ["simulated", "not_live", "member_unreachable"];

export const stateInWords = (state) => STATES[state] ?? `is ${state}`;

// What to show in place of these answers, or null once they have all come.
export function pending(...answers) {
  // While the daemon is away, the whole page is marked as old.
  const isAway = Boolean(ask("v1/inventory").error);
  const failed = answers.find(({ value, error }) => error && !(isAway && value));
  if (failed?.error.status) return html`<p class="no" role="alert">${failed.error.message}</p>`;
  if (failed || (isAway && answers.some(({ value }) => !value))) return html`<p class="no">Not known: the daemon does not answer.</p>`;
  return answers.every(({ value }) => value) ? null : html`<p class="muted">Loading</p>`;
}

export function Doubts({ body, contexts = body.contexts ?? [] }) {
  const names = contexts.filter(({ state }) => state !== "live").map(({ name, state }) => `${shortName(name)} (${state})`);
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  const warnings = body.warnings.filter(({ reason }) => !SAID_ELSEWHERE.includes(reason));
  const details = [...new Set(warnings.map(({ detail }) => detail))];
  const lines = details.map((detail) => html`<p class="doubt">${detail}</p>`);
  return html`
    ${names.length > 0 && html`<p class="doubt">Not known for ${names.slice(0, MOST_NAMED).join(", ")}${more}.</p>`}
    ${lines.length > 2 ? html`<details class="doubt"><summary>${lines.length} warnings</summary>${lines}</details>` : lines}`;
}

export function Nothing({ body, none, isComplete = body.complete }) {
  if (isComplete) return html`<p class="muted">${isNarrowed() ? "Nothing matches." : none}</p>`;
  const isAnyLive = (body.contexts ?? ask("v1/inventory").value.contexts).some(({ state }) => state === "live");
  return html`<p class="doubt">${isAnyLive ? "None among what is known; the rest is not known." : "Not known."}</p>`;
}
