// The address after the # says which screen is shown, so that Back, reload and links all work.

import { createStore } from "./ui.js";

function readAddress() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  const [kind, name, screen] = path.split("/").filter(Boolean);
  return { kind, name, screen, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = createStore(readAddress());
addEventListener("popstate", () => route.set(readAddress()));

/** A list gives its key once for each value. @param {Record<string, any>} query */
export function queryString(query) {
  const pairs = Object.entries(query)
    .flatMap(([key, values]) => [values].flat().map((value) => [key, value]))
    .filter(([, value]) => value !== "" && value != null);
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** @param {string} name @param {string} screen */
export const sheetLink = (name, screen, query = {}) => `#/sheet/${name}/${screen}${queryString(query)}`;
/** @param {string} name */
export const taskLink = (name) => `#/task/${encodeURIComponent(name)}`;

/** With `replace`, the present screen is not one to go back to. @param {string} link */
export function go(link, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", link);
  route.set(readAddress());
}
