// What the user is looking at. It lives in the URL, so every view is a link and Back works.
// A pasted manifest may hold secrets, so it stays in the history entry and out of the link.

const DEFAULTS = {
  view: "nodes", // or holders, pending, queues
  by: "namespace", // of the holders
  model: "", // the pressed card
  q: "", // the filter
  marked: "", // show only the nodes of the fit's answer
  context: "", // with `node`, the open dialog
  node: "",
  // The fit form.
  asked: "", job: "size", gpu: "", count: "8", replicas: "1", cpu: "", memory: "",
  namespace: "", queue: "", same: "", preempt: "",
};

let onChange = () => {};
export const state = read();

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([key, usual]) => [key, given.get(key) ?? usual]);
  return { ...Object.fromEntries(entries), manifest: history.state?.manifest ?? "" };
}

export function linkTo(changes) {
  const next = { ...state, ...changes };
  const differing = Object.keys(DEFAULTS).filter((key) => next[key] !== DEFAULTS[key]);
  return `#${new URLSearchParams(differing.map((key) => [key, next[key]]))}`;
}

// A step that Back undoes.
export function go(changes) {
  if (linkTo(changes) !== linkTo({})) history.pushState(history.state, "", linkTo(changes));
  amend(changes);
}

// For typing, which should not fill the history.
export function amend(changes) {
  Object.assign(state, changes);
  history.replaceState({ manifest: state.manifest }, "", linkTo({}));
  onChange();
}

export function watchState(listener) {
  onChange = listener;
  addEventListener("popstate", () => {
    // Following a link makes an entry with no manifest of its own.
    amend({ ...read(), manifest: history.state?.manifest ?? state.manifest });
  });
}
