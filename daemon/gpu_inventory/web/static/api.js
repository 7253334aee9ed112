// The daemon's API. URLs are relative, so that the page works under any path.

const SILENCE_MS = 12000; // The daemon sends a keep-alive every 5 s.

export class Refused extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const setToken = (token) => sessionStorage.setItem("token", token.replace(/[^ -~]/g, "").trim());
export const forgetToken = () => sessionStorage.removeItem("token");

async function request(path, parameters, options) {
  const token = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {};
  const headers = { ...options.headers, ...token };
  const response = await fetch(`${path}?${new URLSearchParams(parameters)}`, { ...options, headers });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Refused(response.status, problem.detail ?? `the server answered ${response.status}`);
}

export async function get(path, parameters = {}) {
  return (await request(path, parameters, { signal: AbortSignal.timeout(SILENCE_MS) })).json();
}

export async function postYaml(path, parameters, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/yaml" }, body };
  return (await request(path, parameters, { ...options, signal: AbortSignal.timeout(SILENCE_MS) })).json();
}

export async function getAll(name, parameters) {
  let page = await get(`v1/${name}`, { ...parameters, limit: 1000 });
  const items = page[name];
  while (page.continue) {
    page = await get(`v1/${name}`, { ...parameters, limit: 1000, continue: page.continue });
    items.push(...page[name]);
  }
  // A context's name may look like a glob, and match others too.
  return items.filter((item) => item.context === parameters.context);
}

// Not EventSource, which can send no token and hides keep-alives. Ends only by throwing.
export async function follow(abort, onEvent) {
  let timer = setTimeout(() => abort.abort(), SILENCE_MS);
  try {
    const response = await request("v1/events", { changes: true }, { signal: abort.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ; ) {
      const { value, done } = await reader.read();
      if (done) throw new Error("the stream ended");
      clearTimeout(timer);
      timer = setTimeout(() => abort.abort(), SILENCE_MS);
      const frames = (rest + value).split("\n\n");
      rest = frames.pop();
      for (const frame of frames) {
        const match = /^event: (\w+)\ndata: (.*)$/s.exec(frame);
        if (match) onEvent(match[1], JSON.parse(match[2]));
      }
    }
  } finally {
    clearTimeout(timer);
  }
}
