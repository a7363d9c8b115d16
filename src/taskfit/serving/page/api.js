// Talking to the server. A request waits out a server that is away, and a token that is missing.

import { createStore, useEffect, useRef, useState } from "./ui.js";

const RETRY_MS = 1000;
const AWAY_STATUSES = [502, 503, 504];

export const isAway = createStore(false);
export const isLocked = createStore(false);

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

export class Refusal extends Error {
  /** @param {number} status @param {{detail?: string}} answer */
  constructor(status, answer) {
    super(answer.detail ?? `The server answered with status ${status}. Try again.`);
    this.status = status;
    this.answer = answer;
  }
}

/** @param {string} method @param {string} path @param {any} body */
function send(method, path, body, token = sessionStorage.getItem("token")) {
  /** @type {Record<string, string>} */
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body !== undefined && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  return fetch(path, { method, headers, body }).catch(() => null);
}

/** Returns the response with its body. Any request of the page may safely be sent twice.
 * @param {string} method @param {string} path @param {unknown} [body] */
async function request(method, path, body) {
  for (;;) {
    const response = await send(method, path, body);
    const content = await response?.blob().catch(() => null);
    const isAnswered = response && content && !AWAY_STATUSES.includes(response.status);
    isAway.set(!isAnswered);
    if (!isAnswered) {
      await pause(RETRY_MS);
    } else if (response.status === 401) {
      isLocked.set(true);
      while (isLocked.value) await pause(RETRY_MS / 10);
    } else if (response.ok) {
      return { response, content };
    } else {
      throw new Refusal(response.status, await new Response(content).json().catch(() => ({})));
    }
  }
}

/** @param {string} method @param {string} path @param {unknown} [body] */
export async function call(method, path, body) {
  const { content } = await request(method, path, body);
  return content.size ? JSON.parse(await content.text()) : null;
}

export const fetchBlob = async (/** @type {string} */ path) => (await request("GET", path)).content;

/** Keeps the token if the server takes it, and else throws what is wrong with it. @param {string} typed */
export async function unlock(typed) {
  const token = typed.replace(/^[\s\u200b\ufeff]+|[\s\u200b\ufeff]+$/g, "");
  const unwrapped = token.replace(/^(Bearer\s+|\S*token=)/i, "").replace(/^["'“‘](.*)["'”’]$/, "$1");
  const candidates = [...new Set([token, unwrapped])].filter((text) => /^[ -~]+$/.test(text));
  if (!candidates.length) {
    throw new Error("That holds a character that no token has, such as a curly quote. Copy it again.");
  }
  for (const candidate of candidates) {
    const response = await send("GET", "/v1/tasks", undefined, candidate);
    if (!response) throw new Error("The server did not answer. Check that it is running.");
    if (response.status !== 401) {
      sessionStorage.setItem("token", candidate);
      isLocked.set(false);
      return;
    }
  }
  throw new Error("That is not this server's token. Check that you copied all of it, and try again.");
}

/** Saves a file as `name` plus the server's extension. A plain link could not send the token.
 * @param {string} path @param {string} name */
export async function download(path, name) {
  const { response, content } = await request("GET", path);
  const extension = response.headers.get("Content-Disposition")?.match(/(\.\w+)"$/)?.[1];
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name + extension }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Returns `{data, error, path}` for a GET, and gets it again when `path` or `stamp` changes.
 * The old data stays until the new has come; `path` tells what it is of. One request runs at a time.
 * @param {string | null} path @param {unknown} [stamp] @returns {Resource<any>}
 */
export function useResource(path, stamp) {
  const [result, setResult] = useState({});
  const loader = useRef({ wanted: "", isLoading: false }).current;
  useEffect(() => {
    loader.wanted = path ?? "";
    if (loader.isLoading) return;
    loader.isLoading = true;
    (async () => {
      while (loader.wanted) {
        const wanted = loader.wanted;
        loader.wanted = "";
        try {
          setResult({ data: await call("GET", wanted), path: wanted });
        } catch (error) {
          setResult({ error: error.message, path: wanted });
        }
      }
      loader.isLoading = false;
    })();
  }, [path, stamp]);
  return result;
}
