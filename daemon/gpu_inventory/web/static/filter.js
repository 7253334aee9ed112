// The filter. An item has records, each a list of [field, value]; one of them must match every term.
// `field=value` is exact. So is a bare word that something has in full; any other is a part of a value.

import { state } from "./state.js";

export const FIELDS = ["context", "member", "node", "model", "is", "namespace", "pod", "owner", "job", "queue", "stage", "hold"];

export const isNarrowed = () => Boolean(state.model || state.q.trim());

export const term = (field, value) => `${field}=${/[\s",]|^$/.test(value) ? JSON.stringify(value) : value}`;

function unquoted(text) {
  try {
    return text.startsWith('"') ? JSON.parse(text) : text;
  } catch {
    return text.replaceAll('"', "");
  }
}

export function terms() {
  return [...state.q.matchAll(/(?:([^\s=",]+)=)?("(?:[^"\\]|\\.)*"?|[^\s,]*)/g)]
    .filter(([, , value]) => value)
    .map(([, field, value]) => ({ field, value: unquoted(value).toLowerCase() }));
}

// A label goes by `label:KEY`, and by the last part of its key, as `zone` does.
export const labelFields = (labels = {}) => Object.entries(labels).flatMap(([key, value]) =>
  [`label:${key}`, ...[key, key.split("/").pop()].filter((name) => !FIELDS.includes(name))].map((field) => [field, value]));

export const contextFields = ({ name, display_name: short, member }) => [["context", name], ["context", short], ["member", member]];

export const ownerOf = ({ namespace, name, owner }) => `${namespace}/${owner?.kind ?? "Pod"}/${owner?.name ?? name}`;

export const podFields = (pod) => [
  ["namespace", pod.namespace], ["pod", pod.name], ["pod", `${pod.namespace}/${pod.name}`],
  ["owner", ownerOf(pod)], ["job", pod.owner?.name], ...labelFields(pod.labels),
];

export function found(items, recordsOf) {
  const wanted = terms();
  if (!wanted.length) return items;
  const records = items.map((item) => recordsOf(item).map((record) =>
    record.filter(([, value]) => value).map(([field, value]) => [field, value.toLowerCase()])));
  const tests = wanted.map(({ field, value }) => {
    const isExact = ([name, text]) => text === value && (!field || name === field);
    const isWhole = field || records.some((own) => own.some((record) => record.some(isExact)));
    return isWhole ? isExact : ([, text]) => text.includes(value);
  });
  return items.filter((_, index) => records[index].some((record) => tests.every((test) => record.some(test))));
}
