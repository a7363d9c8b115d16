// Talking to the server, and building elements. Users' text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function show(view) {
  for (const id of ["locked", "home", "setup", "teach"]) $(id).hidden = id !== view;
}

export function report(message) {
  $("error").textContent = message ?? "";
  $("error").hidden = !message;
}

/** A handler that says what it is doing, and shows what went wrong. */
export function action(doing, work) {
  return async (event) => {
    if (event?.type === "submit" || event?.type === "drop") event.preventDefault();
    report(null);
    $("status").textContent = doing;
    try {
      await work(event);
    } catch (error) {
      report(error.message);
    }
    if ($("status").textContent === doing) $("status").textContent = "";
  };
}

async function request(method, path, body) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body !== undefined && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw new Error("The server did not answer. Check that it is running, and try again.");
  });
  if (response.status === 401) show("locked");
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

export async function call(method, path, body) {
  const response = await request(method, path, body);
  return response.status === 204 ? null : response.json();
}

/** Through fetch, because a plain link cannot send the token. */
export async function download(path) {
  const response = await request("GET", path);
  const name = decodeURIComponent(/filename="(.*)"/.exec(response.headers.get("Content-Disposition"))[1]);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
