// The address says which sheet is open, so that a reload comes back to it.

import { $, action, call, download, element, show } from "./common.js";
import { openSetup } from "./setup.js";
import { closeSheet, openSheet } from "./teach.js";

let taken = [];

async function route() {
  closeSheet();
  const name = location.hash.slice(1);
  $("title").textContent = "";
  if (!name) return home();
  const state = await call("GET", `/v1/sheets/${encodeURIComponent(name)}`);
  $("title").textContent = state.title;
  const edit = (current) => {
    closeSheet();
    openSetup(current, route);
  };
  return state.setup ? openSheet(state, edit) : edit(state);
}

async function home() {
  const paths = ["/health", "/v1/tasks", "/v1/sheets"];
  const [{ writable }, { tasks }, { sheets }] = await Promise.all(paths.map((path) => call("GET", path)));
  taken = [...new Set([...tasks.map((task) => task.name), ...sheets])].sort();
  $("drop").hidden = !writable;
  $("read-only").hidden = writable;
  $("no-tasks").hidden = taken.length > 0;
  const entries = taken.map((name) => entry(name, tasks.find((task) => task.name === name), sheets.includes(name)));
  $("tasks").replaceChildren(...entries);
  show("home");
}

function entry(name, task, hasSheet) {
  const path = `/v1/tasks/${encodeURIComponent(name)}`;
  const parts = task ? (task.labels ?? task.fields).map((part) => part.label ?? part.name) : ["not set up yet"];
  const fetchTask = action("Preparing the task…", () => download(`${path}/download`));
  const remove = action("Deleting…", async () => {
    if (!confirm(`Delete ${name}, with its file and its corrections?`)) return;
    await call("DELETE", path);
    await home();
  });
  return element(
    "li", {},
    hasSheet ? element("a", { href: `#${name}` }, name) : element("span", {}, name),
    element("span", { className: "quiet" }, parts.slice(0, 8).join(", ") + (parts.length > 8 ? ", …" : "")),
    element("button", { onclick: fetchTask, hidden: !task, ariaLabel: `Download ${name}` }, "Download"),
    element("button", { onclick: remove, hidden: Boolean(task?.read_only), ariaLabel: `Delete ${name}` }, "Delete"),
  );
}

async function upload(file) {
  if (!file) return;
  const plain = file.name.split(".")[0].normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const stem = plain.replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "").slice(0, 50) || "sheet";
  const used = (name) => /^(con|prn|aux|nul|com\d|lpt\d)$/.test(name) || taken.some((other) => other.toLowerCase() === name);
  let name = stem;
  for (let number = 2; used(name); number++) name = `${stem}-${number}`;
  try {
    await call("PUT", `/v1/sheets/${name}?file=${encodeURIComponent(file.name)}`, file);
  } finally {
    $("file").value = "";
  }
  location.hash = name;
}

$("file").onchange = action("Reading the file…", () => upload($("file").files[0]));
$("drop").ondrop = action("Reading the file…", (event) => {
  $("drop").classList.remove("over");
  return upload(event.dataTransfer.files[0]);
});
$("drop").ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
$("drop").ondragleave = () => $("drop").classList.remove("over");
$("locked").onsubmit = action("Opening…", () => {
  sessionStorage.setItem("token", $("token").value.trim());
  return route();
});
window.onhashchange = action("Opening…", route);
window.onhashchange();
