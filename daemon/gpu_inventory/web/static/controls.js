// The tabs, and what narrows the view under them.

import { inventory } from "./data.js";
import { amend, go, NO_DIALOG, NO_FILTER, state } from "./state.js";
import { html, Link } from "./ui.js";

export function modelNames(...more) {
  const rows = inventory().contexts.flatMap(({ accelerators, headroom, missing }) => [...accelerators, ...headroom, ...missing]);
  // A chosen model stays while no context has it, as after a restart of the daemon.
  return [...new Set([...rows.map(({ model }) => model), ...more.filter(Boolean)])].sort();
}

export const Tabs = ({ views, chosen }) => html`
  <nav id="tabs" class="tabs" aria-label="Views">${Object.entries(views).map(([view, { title }]) => html`
    <${Link} key=${view} to=${{ view, ...NO_DIALOG, ...(view === "overview" && NO_FILTER) }}
      aria-current=${view === chosen ? "page" : null}>${title}<//>`)}
  </nav>`;

export const Filters = ({ example, hasModel = true, children }) => html`
  <div class="filters">
    <label class="search">Filter
      <input id="search" type="search" placeholder=${example} autocomplete="off" spellcheck=${false}
        value=${state.q} onInput=${({ target }) => amend({ q: target.value })} />
    </label>
    ${hasModel && html`
      <label>Only model
        <select value=${state.model} onChange=${({ target }) => go({ model: target.value })}>
          <option value="">All models</option>
          ${modelNames(state.model).map((name) => html`<option key=${name} value=${name}>${name}</option>`)}
        </select>
      </label>`}
    ${children}
    ${(state.q || (hasModel && state.model) || state.marked) && html`<${Link} class="clear" to=${NO_FILTER}>Clear filters<//>`}
  </div>`;
