// The first page: files, folders, tables, text and recordings become answers in its list.

import { columnForm } from "./choices.js";
import { $, showProblem, showView } from "./client.js";
import { chosenFiles, droppedFiles, listAnswers } from "./files.js";
import { downloadResults } from "./job.js";
import { JobList } from "./jobs.js";
import { startRecording } from "./recorder.js";

const { make } = Demur;
const WORDS_HEARD = 40;
const list = new JobList();
let recording = null;

/** A row for a table. Its `read` resolves to the answers, which are none until it has columns. */
function tableRow(table, files) {
  const row = $("#table").content.firstElementChild.cloneNode(true);
  const part = (selector) => row.querySelector(selector);
  async function read(columns = {}) {
    if (row.ariaBusy) return [];
    row.ariaBusy = "true";
    try {
      const { answers, skipped, titles } = await listAnswers(files, { table, ...columns });
      if (titles) {
        part(".state").textContent = "Which columns hold the answers?";
        part(".read").hidden = true;
        part("form")?.remove();
        row.append(columnForm(titles, read));
        list.reveal(row);
      } else {
        row.remove();
        list.add(answers);
        list.skip(skipped);
      }
      return answers;
    } catch (error) {
      row.className = "failed";
      part(".state").textContent = `Failed: ${error.message}`;
      return [];
    } finally {
      row.ariaBusy = null;
    }
  }
  part("bdi").textContent = table;
  part(".read").onclick = () => read();
  part(".remove").onclick = () => row.remove();
  $("#jobs").append(row);
  list.reveal(row);
  return { read };
}

async function addFiles(finding) {
  showProblem(null);
  $("#finding").hidden = false;
  try {
    const files = await finding;
    const { answers, skipped, tables } = await listAnswers(files);
    if (!answers.length && !tables.length) showProblem("there are no recordings, transcripts or tables in this");
    // A manifest has the say over the files that it names.
    const listed = [];
    for (const { name, named } of tables) {
      const row = tableRow(name, files);
      if (named) listed.push(await row.read());
    }
    const taken = new Set(listed.flat().flatMap(({ file, transcript }) => [file, transcript]));
    const rest = answers.filter(({ file, transcript }) => !taken.has(file ?? transcript));
    if (rest.length) list.add(rest);
    list.skip(skipped);
  } catch (error) {
    showProblem(error);
  }
  $("#finding").hidden = true;
}

for (const input of [$("#files"), $("#folder")]) {
  input.addEventListener("change", () => {
    addFiles(chosenFiles(input));
    input.value = "";
  });
}
$("#choose-folder").addEventListener("click", () => $("#folder").click());
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") addFiles(droppedFiles(event.dataTransfer));
  });
}

$("#typed").addEventListener("submit", (event) => {
  event.preventDefault();
  showProblem(null);
  const text = $("#text").value;
  const letters = [...text.trim().replace(/\s+/g, " ")];
  list.add([{ id: letters.slice(0, 40).join("") + (letters.length > 40 ? "\u2026" : "") || "text", text }]);
});

function showLive({ view, words, duration, probability }) {
  showView(view).seek(duration);
  const last = words.slice(-WORDS_HEARD).map((word) => word.text).join(" ");
  const score = probability === null ? [] : [make("b", {}, `Probability so far: ${probability.toFixed(2)}`)];
  $("#heard").replaceChildren(make("span", { dir: "auto" }, words.length > WORDS_HEARD ? `\u2026 ${last}` : last), ...score);
}

async function toggleRecording() {
  if (recording) {
    const file = await recording.stop();
    recording = null;
    showRecorder();
    list.show(null);
    list.add([{ id: file.name, file, question: $("#asked").value.trim() || null }], { recorded: true });
    return;
  }
  recording = await startRecording({
    camera: $("#camera").checked,
    question: $("#asked").value.trim(),
    preview: $("#preview"),
    onProblem: showProblem,
    onUpdate: showLive,
    onLevel(level, seconds) {
      $("#recording progress").value = level;
      $("#recording time").textContent = Demur.clock(seconds, 0);
    },
  });
  list.show(null);
  $("#heard").textContent = "Listening\u2026";
  showRecorder();
  scrollTo(0, 0);
}

function showRecorder() {
  list.live = Boolean(recording);
  $("#record").textContent = recording ? "Stop recording" : "Start recording";
  $("#recording").hidden = $("#heard").hidden = !recording;
  $("#camera").disabled = $("#asked").disabled = Boolean(recording);
  $("#preview").hidden = !(recording && $("#camera").checked);
  $("#record-hint").hidden = Boolean(recording);
}

/** A button that says what it is `doing`, and ignores clicks meanwhile. */
function onClick(button, doing, work) {
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    showProblem(null);
    const label = button.textContent;
    Object.assign(button, { ariaBusy: "true", textContent: doing ?? label });
    await work(button).catch(showProblem);
    button.ariaBusy = null;
    if (doing) button.textContent = label;
  });
}

onClick($("#record"), null, toggleRecording);
onClick($("#download-all"), "Writing the results\u2026", (button) => {
  const onProgress = (share) => (button.textContent = share < 1 ? `Uploading, ${Math.floor(100 * share)}%` : "Writing the results\u2026");
  return downloadResults([...list.jobs], { onProgress });
});
onClick($("#save-all"), "Saving\u2026", async (button) => {
  const jobs = list.jobs.filter((job) => job.state === "done" && !job.key);
  for (const [at, job] of jobs.entries()) {
    button.textContent = `Saving ${at + 1} of ${jobs.length}`;
    if (job.row.isConnected) await job.save();
  }
  const failed = jobs.filter((job) => job.trouble).length;
  if (failed) showProblem(`${failed} of ${jobs.length} could not be saved; their rows say why`);
});
$("#participants").addEventListener("click", () => list.takeParticipants());

// The list is nowhere but in this tab. Links leave it open, and other ways out get a warning.
const atRisk = () => Boolean(recording) || list.jobs.some((job) => job.atRisk);
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='/']");
  if (link) link.target = atRisk() || list.jobs.length > 1 ? "_blank" : "";
});
addEventListener("beforeunload", (event) => atRisk() && event.preventDefault());
