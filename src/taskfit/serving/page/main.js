// The frame of the page: the header, the notices, the token, and the choice of a screen.

import { render } from "./vendor/preact.js";
import { isAway, isLocked, unlock } from "./api.js";
import { savingProblem, sendAll, unsent } from "./changes.js";
import { Home } from "./home.js";
import { route } from "./router.js";
import { Sheet } from "./sheet.js";
import { TaskScreen } from "./try.js";
import { Problem, html, plural, submitted, useAction, useLayoutEffect, useRef } from "./ui.js";

function App() {
  const { kind, name, screen, query } = route.use();
  const locked = isLocked.use();
  let content = html`<${Home} />`;
  if (kind === "sheet") content = html`<${Sheet} key=${name} name=${name} screen=${screen} query=${query} />`;
  if (kind === "task") content = html`<${TaskScreen} key=${name} name=${name} />`;
  return html`
    <header class="bar">
      <a class="brand" href="#/">taskfit</a>
      <a href="/docs">API</a>
    </header>
    <main>
      <${Notices} />
      ${locked && html`<${TokenForm} />`}
      <div hidden=${locked}>${content}</div>
    </main>`;
}

function Notices() {
  const away = isAway.use();
  const waiting = unsent.use().length;
  const problem = savingProblem.use();
  const kept = waiting ? ` Keep this tab open: it holds ${plural(waiting, "answer")} to send.` : "";
  return html`
    <div class="notices">
      <${Problem} message=${away && `The server does not answer. The page goes on when it is back.${kept}`} />
      <${Problem} message=${problem}>
        <button type="button" onClick=${() => savingProblem.set("")}>Dismiss</button>
      <//>
    </div>`;
}

function TokenForm() {
  const { run, error } = useAction();
  const input = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => {
    input.current?.focus();
    input.current?.select();
  }, [error]);
  return html`
    <form class="card narrow" onSubmit=${submitted(() => run(() => unlock(input.current?.value ?? "")))}>
      <h1>This server needs its token</h1>
      <p class="quiet">It is in the address that the server printed, or whoever started the server has it.</p>
      <label class="control">
        <span>Token</span>
        <input ref=${input} type="password" autocomplete="off" required />
      </label>
      <${Problem} message=${error} />
      <p class="actions"><button class="primary">Open</button></p>
    </form>`;
}

// The address that the server prints carries its token, which is then kept out of the history.
const token = new URLSearchParams(location.search).get("token");
if (token) {
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname + location.hash);
}
addEventListener("beforeunload", (event) => unsent.value.length && event.preventDefault());
sendAll();
render(html`<${App} />`, /** @type {Element} */ (document.getElementById("app")));
