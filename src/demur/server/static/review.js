// The review page. It shows only what the server has confirmed, and acts only on what it shows.

import { $, download, request, showProblem, showView } from "./client.js";
import { Editor, fillPicks } from "./editor.js";
import { Saver } from "./saver.js";

const { actOnKey, make, preference } = Demur;
const API = "/v1/review";
const QUEUE_ROWS = 400; // around the current answer, since every save redraws them
let coder = null; // { name, blind }
let queue = [];
let shown = null; // { answer, editor, saver }, replaced as one when the next answer has arrived
const histories = new Map(); // by key, so that undo outlasts a visit to another answer

const withCoder = (path, more) => `${API}${path}?${new URLSearchParams({ coder: coder.name, ...more })}`;
const labelName = (label) => (label === null ? "no label" : label ? "A/H" : "No A/H");
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Actions run in order, each after the one before has finished loading. When one does not end where
// the coder expected, those waiting behind it were meant for another answer, and are dropped.
const waiting = [];
let urgent = null; // goes first, and is never dropped
let busy = false;

async function act(action) {
  waiting.push(action);
  if (busy) return;
  busy = true;
  while (urgent || waiting.length) {
    const next = urgent ?? waiting.shift();
    urgent = null;
    try {
      await next();
    } catch (error) {
      waiting.length = 0;
      showProblem(error);
    }
  }
  busy = false;
}

/** Nothing replaces an answer that has unsaved changes. */
async function saved() {
  if (!shown || (await shown.saver.flush())) return;
  throw new Error(shown.saver.refusal ? "choose which coding to keep first" : $("#problem").textContent);
}

function showPanel(panel) {
  for (const name of ["empty", "who", "desk"]) $(`#${name}`).hidden = name !== panel;
  if (panel === "desk") return;
  shown = null;
  $("#conflict").hidden = true;
  showView("");
}

function showQueue() {
  const current = shown?.answer.key;
  const from = Math.max(0, queue.findIndex(({ key }) => key === current) - QUEUE_ROWS / 2);
  const rows = queue.slice(from, from + QUEUE_ROWS).map(({ key, id, probability, coded, outdated }) => {
    const button = make(
      "button",
      { ariaCurrent: String(key === current), title: id, onclick: () => act(() => open(key)) },
      make("span", {}, id),
      make("b", {}, outdated ? "check again" : coded === null ? "" : labelName(coded)),
      make("small", {}, coder.blind ? "" : (probability?.toFixed(2) ?? "no score")),
    );
    return make("li", {}, button);
  });
  fillPicks($("#queue"), rows, $("#queue").contains(document.activeElement));
  $("#done").textContent = `${queue.filter(({ coded }) => coded !== null).length} of ${queue.length} done`;
}

function fillAgreement(rows) {
  const lines = rows.map(({ first, second, n, agreed, kappa, blind }) => {
    const pair = `${first} and ${second ?? "the model"}${blind ? ", blind" : ""}`;
    const cells = [pair, `${agreed} of ${n}`, kappa?.toFixed(2) ?? "undefined"];
    return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
  });
  $("#agreement tbody").replaceChildren(...lines);
  $("#agreement").hidden = !rows.length;
  $("#no-agreement").hidden = true;
}

const showOwnAgreement = async () => fillAgreement(await request("GET", withCoder("/agreement")));

async function revealAgreement() {
  await saved();
  if (!confirm("Your labels so far will count for agreement as they stand now, even if you change them. Show it?")) return;
  const { all, blind } = await request("POST", withCoder("/agreement"));
  fillAgreement([...all, ...blind.map((row) => ({ ...row, blind: true }))]);
  $("#no-agreement").hidden = all.some(({ second }) => second);
}

/** Bring the queue's row in line with what the server said of the answer. */
function confirmed(answer, { label }, madeOn) {
  const outdated = madeOn !== null;
  Object.assign(queue.find(({ key }) => key === answer.key) ?? {}, { coded: outdated ? null : label, outdated });
  $("#outdated").hidden = !outdated;
  $("#made-on").textContent = madeOn;
  showQueue();
}

function show(answer) {
  const saver = new Saver(withCoder(`/answers/${answer.key}/coding`), answer, {
    saving: () => ($("#saving").textContent = "Saving\u2026"),
    saved(coding) {
      $("#saving").textContent = "Saved";
      answer.made_on = null;
      confirmed(answer, coding, null);
      showProblem(null);
      showOwnAgreement();
    },
    failed(error) {
      $("#saving").textContent = "Not saved";
      showProblem(`not saved: ${error.message} (this page keeps trying)`);
    },
    refused(error) {
      $("#saving").textContent = "Not saved";
      urgent = () => saver === shown?.saver && recover(error);
      act(() => {});
    },
  });
  const visit = `${answer.key} ${answer.edition}`;
  if (!histories.has(visit)) histories.set(visit, []);
  const editor = new Editor(answer.coding, histories.get(visit), (coding) => saver.save(coding));
  shown?.saver.abandon();
  scrollTo(0, 0);
  shown = { answer, editor, saver };
  showPanel("desk");
  $("#desk").classList.toggle("blind", coder.blind);
  $("#name").textContent = coder.name + (coder.blind ? ", blind" : "");
  $("#order").textContent = coder.blind ? "In random order" : "Least certain first";
  editor.attach(showView(answer.view, editor));
  history.replaceState(null, "", `#${answer.key}`);
  $("#result").dataset.key = answer.key;
  $("#saving").textContent = "";
  $("#conflict").hidden = true;
  $("#delete-participant").hidden = !answer.participant;
  showProblem(null);
  confirmed(answer, answer.coding, answer.made_on);
}

/** The answer as the server has it now, or null if it has been deleted. */
const fetchAnswer = (key) =>
  request("GET", withCoder(`/answers/${key}`)).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

async function refreshQueue() {
  const [fresh, known] = await Promise.all([request("GET", withCoder("/answers")), request("PUT", withCoder("/coders"))]);
  [queue, coder] = [fresh, known];
}

async function open(key, by = 1) {
  await saved();
  const answer = await fetchAnswer(key);
  const row = queue.find((one) => one.key === key);
  if (!answer) {
    await leave(key, by);
    waiting.length = 0;
    return showProblem(`\u201c${row?.id}\u201d has been deleted.`);
  }
  // The server may have been started with another model since the queue was read.
  if (answer.probability !== row?.probability || answer.blind !== coder.blind) await refreshQueue();
  await saved(); // a moment can be dragged meanwhile
  show(answer);
}

/** Go from a deleted answer to the nearest that is left. */
async function leave(key, by = 1) {
  if (shown?.answer.key === key) shown.saver.abandon();
  const keys = queue.map((one) => one.key);
  if (by < 0) keys.reverse();
  const at = keys.indexOf(key);
  await refreshQueue();
  const left = new Set(queue.map((one) => one.key));
  const next = [...keys.slice(at), ...keys.slice(0, at).reverse(), ...left].find((one) => left.has(one));
  if (next) await open(next, by);
  else showPanel("empty");
}

function step(by) {
  const next = queue[queue.findIndex(({ key }) => key === shown.answer.key) + by];
  return next && open(next.key, by);
}

function describe({ label, marks }) {
  return `${labelName(label)}, ${counted(marks.filter(({ state }) => state === "accepted").length, "accepted moment")}`;
}

/** After a refused save: show what the server has instead, or let the coder choose. */
async function recover(refusal) {
  const { answer, saver } = shown;
  const theirs = await fetchAnswer(answer.key).catch((error) => {
    saver.refusal = null; // so that the next action tries again
    throw error;
  });
  if (theirs && refusal.status === 409 && theirs.edition === answer.edition) {
    $("#theirs").textContent = describe(theirs.coding);
    $("#conflict").hidden = false;
    showProblem(null);
    waiting.length = 0;
    $("#take-theirs").onclick = () => act(() => (saver.abandon(), open(answer.key)));
    $("#keep-mine").onclick = () => act(() => (($("#conflict").hidden = true), saver.overrule(theirs)));
    return;
  }
  if (theirs) show(theirs);
  else await leave(answer.key);
  waiting.length = 0;
  showProblem(`not saved: ${theirs ? refusal.message : `\u201c${answer.id}\u201d has been deleted.`}`);
}

async function askWho() {
  const [coders, answers] = await Promise.all([`${API}/coders`, `${API}/answers`].map((url) => request("GET", url)));
  const pick = ({ name, blind }) =>
    make("button", { type: "button", onclick: () => act(() => enrol(name)) }, name + (blind ? " (blind)" : ""));
  $("#coders").replaceChildren(...coders.map(pick));
  $("#who").reset();
  showPanel(answers.length ? "who" : "empty");
  $("#coder").focus();
}

/** Without `blind`, a coder stays as they were. */
async function enrol(name, blind) {
  await saved();
  const query = new URLSearchParams({ coder: name, ...(blind === undefined ? {} : { blind }) });
  coder = await request("PUT", `${API}/coders?${query}`);
  preference("coder", coder.name);
  histories.clear();
  document.activeElement.blur();
  await start();
}

async function start() {
  await saved();
  const name = coder?.name ?? preference("coder");
  if (!name) return askWho();
  coder ??= { name };
  await refreshQueue();
  if (!queue.length) return showPanel("empty");
  const first = queue.find(({ key }) => key === location.hash.slice(1)) ?? queue.find(({ coded }) => coded === null);
  await showOwnAgreement();
  await open((first ?? queue[0]).key);
}

async function changeCoder() {
  await saved();
  history.replaceState(null, "", location.pathname);
  preference("coder", "");
  await askWho();
  coder = null;
}

async function exportFrom(url) {
  await saved();
  download(await request("GET", url, null, { as: "blob" }), "demur-corrections.zip");
}

const mayDelete = (what) => confirm(`Delete ${what}, with every coder's corrections? This cannot be undone.`);

async function remove(keys) {
  await shown.saver.flush();
  for (const key of keys) {
    await request("DELETE", `${API}/answers/${key}`).catch((error) => error.status === 404 || Promise.reject(error));
  }
  await leave(shown.answer.key);
}

function deleteShown() {
  const { key, id, participant } = shown.answer;
  return mayDelete(`\u201c${id}\u201d${participant ? ` of participant ${participant}` : ""}`) && remove([key]);
}

async function deleteParticipant() {
  const { participant } = shown.answer;
  const theirs = (await request("GET", withCoder("/answers"))).filter((one) => one.participant === participant);
  const what = `${counted(theirs.length, "answer")} of participant ${participant} (${theirs.map(({ id }) => id).join(", ")})`;
  if (mayDelete(what)) await remove(theirs.map(({ key }) => key));
}

async function deleteAll() {
  const { length } = await request("GET", withCoder("/answers"));
  if (!mayDelete(`everything: ${counted(length, "saved answer")}`)) return;
  await request("DELETE", `${API}/answers`);
  await leave(shown.answer.key);
}

const stillHolds = () => shown.saver.save(shown.editor.coding);

function keys() {
  const own = shown.editor.keys;
  // Giving the same label again is how a coder most naturally confirms it.
  const labelling = (key) => () => (own[key](), shown.answer.made_on !== null && stillHolds());
  const zoom = (factor) => () => shown.editor.view.timeline?.zoomBy(factor);
  const moving = { n: () => step(1), p: () => step(-1), "+": zoom(2), _: zoom(0.5) };
  return { ...own, ...moving, 0: labelling(0), 1: labelling(1) };
}

/** The key's action is looked up when its turn comes, on the answer that is shown by then. */
function queueKey(event, actions) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (shown && key in actions()) actOnKey(event, { [event.key]: () => act(() => shown && actions()[key](event)) });
}

// Captured, so that coding keys come before the timeline's own.
addEventListener(
  "keydown",
  (event) => {
    if (!shown) return;
    if (event.target.matches("input")) {
      // A time field keeps the keys that edit a number. Any other leaves it, and does its job.
      if (event.ctrlKey || event.metaKey || !/^(Enter|Escape|[^\d.,])$/.test(event.key)) return;
      if (event.key === "Escape") shown.editor.draw();
      event.target.blur();
    }
    queueKey(event, keys);
  },
  true,
);
addEventListener("keydown", (event) => {
  // Space and the arrows keep their usual meaning on controls that have one.
  if (!document.activeElement.matches("button, summary, a, input, audio, video")) queueKey(event, () => shown.editor.view.keys);
});
// A control that was clicked must not keep the focus, or Space would press it again.
addEventListener("click", ({ detail }) => {
  if (shown && detail && document.activeElement.matches("button, summary")) document.activeElement.blur();
});

for (const button of document.querySelectorAll("button[data-key]")) {
  button.addEventListener("click", () => act(() => shown && keys()[button.dataset.key]()));
}
const buttons = {
  rename: changeCoder,
  "switch-blind": () => enrol(coder.name, !coder.blind),
  "still-holds": stillHolds,
  reveal: revealAgreement,
  "export-all": () => exportFrom(`${API}/export`),
  "export-mine": () => exportFrom(withCoder("/export")),
  delete: deleteShown,
  "delete-participant": deleteParticipant,
  "delete-all": deleteAll,
};
for (const [id, action] of Object.entries(buttons)) $(`#${id}`).addEventListener("click", () => act(action));

$("#who").addEventListener("submit", (event) => {
  event.preventDefault();
  act(() => enrol($("#coder").value.trim(), $("#blind").checked || undefined));
});
addEventListener("beforeunload", (event) => shown?.saver.unsaved && event.preventDefault());
addEventListener("hashchange", () => act(start));
act(start);
