// The review page: the queue, saving, agreement, export and deletion.

import { $, download, request, showProblem, showView } from "./client.js";
import { Editor, fillPicks } from "./editor.js";

const { actOnKey, make, preference } = Demur;
const API = "/v1/review";
const RETRY_MS = 2000;
const QUEUE_ROWS = 400; // around the current answer, since every key redraws them
let coder = preference("coder");
let queue = [];
let wanted = null; // the key of the answer that is shown, or on its way
let editor = null;

const withCoder = (path) => `${API}${path}?${new URLSearchParams({ coder })}`;

// The latest unsaved coding for each address. One request at a time, so none overtakes another.
const unsaved = new Map();
let saving = null;

async function saveAll() {
  $("#saving").textContent = "Saving\u2026";
  while (unsaved.size) {
    const [[url, coding]] = unsaved;
    try {
      await request("PUT", url, coding);
      showProblem(null);
    } catch (error) {
      $("#saving").textContent = "Not saved";
      showProblem(`not saved: ${error.message}`);
      if (error.status < 500) {
        unsaved.delete(url);
        if (!unsaved.size) return;
      } else await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      continue;
    }
    if (unsaved.get(url) === coding) unsaved.delete(url);
  }
  $("#saving").textContent = "Saved";
  showAgreement();
}

function save(key, coding) {
  unsaved.set(withCoder(`/answers/${key}/coding`), structuredClone(coding));
  saving ??= saveAll().finally(() => (saving = null));
  queue.find((answer) => answer.key === key).coded = coding.label;
  showQueue();
}

function showQueue() {
  const from = Math.max(0, queue.findIndex(({ key }) => key === wanted) - QUEUE_ROWS / 2);
  const rows = queue.slice(from, from + QUEUE_ROWS).map(({ key, id, probability, coded }) => {
    const label = coded === null ? "" : coded ? "A/H" : "No A/H";
    const button = make(
      "button",
      { ariaCurrent: String(key === wanted), title: id, onclick: () => open(key) },
      make("span", {}, id),
      make("b", {}, label),
      make("small", {}, probability?.toFixed(2) ?? "no score"),
    );
    return make("li", {}, button);
  });
  fillPicks($("#queue"), rows, $("#queue").contains(document.activeElement));
  $("#done").textContent = `${queue.filter(({ coded }) => coded !== null).length} of ${queue.length} done`;
}

async function showAgreement() {
  const rows = (await request("GET", `${API}/agreement`)).map(({ first, second, n, agreed, kappa }) => {
    const cells = [`${first} and ${second ?? "the model"}`, `${agreed} of ${n}`, kappa?.toFixed(2) ?? "undefined"];
    return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
  });
  $("#agreement tbody").replaceChildren(...rows);
  $("#agreement").hidden = !rows.length;
  $("#no-agreement").hidden = rows.length > 0;
}

async function open(key) {
  // Keys pressed before the answer arrives must not change the one that is leaving.
  [wanted, editor] = [key, null];
  history.replaceState(null, "", `#${key}`);
  showQueue();
  await saving;
  const answer = await request("GET", withCoder(`/answers/${key}`));
  if (wanted !== key) return;
  editor = new Editor(answer.coding, (coding) => save(key, coding));
  editor.attach(showView(answer.view, editor));
  $("#saving").textContent = "";
  $("#result").dataset.key = key;
}

function step(by) {
  const next = queue[queue.findIndex(({ key }) => key === wanted) + by];
  if (next) open(next.key);
}

async function start(key) {
  await saving;
  editor = null;
  showView("");
  queue = await request("GET", coder ? withCoder("/answers") : `${API}/answers`);
  const panel = !queue.length ? "empty" : coder ? "desk" : "who";
  for (const name of ["empty", "who", "desk"]) $(`#${name}`).hidden = name !== panel;
  if (panel === "who") $("#coder").focus();
  if (panel !== "desk") return;
  $("#name").textContent = coder;
  const first = queue.find((one) => one.key === key) ?? queue.find(({ coded }) => coded === null);
  await Promise.all([open((first ?? queue[0]).key), showAgreement()]);
}

const keys = () => ({ ...editor?.keys, n: () => step(1), p: () => step(-1) });

addEventListener("keydown", (event) => {
  if ($("#desk").hidden || event.target.matches("input")) return;
  // Space and the arrows keep their usual meaning on controls that have one.
  const playing = event.target.matches("button, summary, a, audio, video") ? {} : editor?.view.keys;
  const all = { ...playing, ...keys() };
  actOnKey(event, { [event.key]: all[event.key] ?? all[event.key.toLowerCase()] });
});
for (const button of document.querySelectorAll("button[data-key]")) {
  button.addEventListener("click", () => keys()[button.dataset.key]?.());
}

$("#who").addEventListener("submit", (event) => {
  event.preventDefault();
  coder = preference("coder", $("#coder").value.trim());
  $("#coder").blur();
  start(location.hash.slice(1));
});
$("#rename").addEventListener("click", () => {
  coder = preference("coder", "");
  history.replaceState(null, "", location.pathname);
  start();
});

async function exportFrom(url) {
  await saving;
  download(await request("GET", url, null, { as: "blob" }), "demur-corrections.zip");
}
$("#export-all").addEventListener("click", () => exportFrom(`${API}/export`));
$("#export-mine").addEventListener("click", () => exportFrom(withCoder("/export")));

async function remove(path, what) {
  if (!confirm(`Delete ${what}, with every coder's corrections? This cannot be undone.`)) return;
  await saving;
  await request("DELETE", API + path);
  await start();
}
$("#delete").addEventListener("click", () => remove(`/answers/${wanted}`, "this answer"));
$("#delete-all").addEventListener("click", () => remove("/answers", `all ${queue.length} saved answers`));

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
addEventListener("hashchange", () => start(location.hash.slice(1)));
start(location.hash.slice(1));
