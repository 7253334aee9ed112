// The fit form's answer, with its reasons.

import { el, plural } from "./dom.js";

const REASONS = {
  cordoned: "cordoned",
  not_ready: "not ready",
  taint: "tainted",
  usage_unknown: "with unknown usage",
  pool_incomplete: "with an incomplete pool",
  missing_label: "without a zone",
  other_domain: "in another zone",
  other_model: "of another model",
};
const MOST_NODES = 4;

const isOther = ({ reason }) => reason === "other_model";

function rejection({ reason, resource, nodes }) {
  const lacking = resource?.includes("gpu") ? "GPUs" : resource === "cpu" ? "CPU" : resource;
  return `${plural(nodes, "node")} ${resource ? `short of ${lacking}` : (REASONS[reason] ?? reason)}`;
}

function contextItem(context, replicas) {
  const { name, state, fits, model, max_replicas: room, placement, rejected, warnings } = context;
  const nodes = placement.slice(0, MOST_NODES).map((place) => place.node).join(", ");
  const more = placement.length > MOST_NODES ? ` and ${placement.length - MOST_NODES} more` : "";
  const [style, verdict] = fits ? ["yes", `room for ${room}`]
    : fits === null ? ["doubt", `unknown: ${state}`]
    : ["no", room ? `only ${room} of ${replicas}` : "no room"];
  return el("li", "",
    el("div", "", el("b", "", name), el("span", style, verdict)),
    el("p", "muted", fits ? `${model} on ${nodes}${more}` : rejected.toSorted((a, b) => isOther(a) - isOther(b)).map(rejection).join(", ")),
    ...(fits ? warnings : []).map((warning) => el("p", "doubt", `Not exact: ${warning.detail}`)));
}

export function describeFit({ fits, exact, replicas, contexts, warnings }) {
  const [style, verdict] = fits ? ["yes", `${exact ? "Fits" : "Probably fits"} in ${contexts[0].name}`]
    : fits === null ? ["doubt", "Unknown: no live context has room"]
    : ["no", "Does not fit now"];
  const relevant = contexts.filter((context) => context.model || context.fits === null);
  const others = contexts.length - relevant.length;
  return [
    el("h3", style, verdict),
    ...warnings.filter((w) => w.reason === "unknown_model").map((w) => el("p", "doubt", w.detail)),
    el("ul", "", ...relevant.map((context) => contextItem(context, replicas)),
      others > 0 && el("li", "muted", `${plural(others, "context")} without this model`)),
  ];
}
