// The daemon's events say when to fetch again. Without them the page asks on a timer.
//
// A browser allows six connections to one server, over all its tabs, and a stream keeps one. So
// only the tab that was shown last has a stream.

import { follow } from "./api.js";

const RETRY_MS = 2000;

const tabs = new BroadcastChannel("gpu-inventory");
let abort = new AbortController();
let isMine = false;
let streaming = false;

export const isStreaming = () => streaming;

function letGo() {
  isMine = false;
  abort.abort();
}

function take() {
  isMine = true;
  tabs.postMessage("taken");
}

// `onNews` gets the name of a context that has changed, or nothing when any may have.
export async function keepFollowing(isWanted, onNews) {
  tabs.onmessage = letGo;
  addEventListener("focus", take);
  addEventListener("pagehide", letGo);
  document.addEventListener("visibilitychange", () => (document.hidden ? letGo() : take()));
  if (!document.hidden) take();
  for (;;) {
    if (isMine && isWanted()) {
      abort = new AbortController();
      await follow(abort, (event, data) => {
        streaming = true;
        onNews(event === "inventory" ? undefined : data.name);
      }).catch(() => {});
      streaming = false;
      onNews();
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
