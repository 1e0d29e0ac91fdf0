// The first page: files, text and recordings become jobs, which run one at a time.

import { $, download, request, showProblem, showView } from "./client.js";
import { startRecording } from "./recorder.js";

const { make } = Demur;
const picker = $("#files");
const options = () => [...new FormData($("#options form"))].filter(([, value]) => value.trim());
let turn = Promise.resolve();
let current = null;
let recording = null;

class Job {
  constructor(name, fields, { recorded = false } = {}) {
    this.fields = { ...Object.fromEntries(options()), ...fields };
    this.name = make("button", { className: "name", disabled: true, onclick: () => this.show() }, name);
    this.state = make("span", { className: "state" }, "Waiting");
    this.progress = make("progress", { value: 0, ariaLabel: `Progress of ${name}` });
    this.row = make("li", {}, this.name, this.state, this.progress);
    if (recorded) this.row.append(make("button", { onclick: () => download(fields.file, name) }, "Download"));
    $("#jobs").hidden = false;
    $("#jobs").prepend(this.row);
    this.queue(() => this.analyze());
  }

  queue(work) {
    turn = turn.then(async () => {
      this.row.className = "";
      this.progress.hidden = false;
      try {
        this.state.textContent = await work();
      } catch (error) {
        this.row.className = "failed";
        this.state.textContent = `Failed: ${error.message}`;
      }
      this.progress.hidden = true;
    });
  }

  send(url, doing, { extra = {}, as } = {}) {
    if (this.fields.file?.size > Number(picker.dataset.maxBytes)) {
      throw new Error(`the file is over the limit of ${picker.dataset.maxBytes / 1e6} MB`);
    }
    const form = new FormData();
    for (const [name, value] of Object.entries({ ...this.fields, ...extra })) {
      if (value !== undefined) form.append(name, value);
    }
    const onProgress = (share) => {
      this.state.textContent = share < 1 ? "Uploading" : doing;
      if (share < 1) this.progress.value = share;
      else this.progress.removeAttribute("value");
    };
    return request("POST", url, form, { onProgress, as });
  }

  async analyze() {
    const result = await this.send("/v1/analyze?view=true", "Analysing");
    this.view = result.view;
    let media = this.fields.file;
    if (result.convert_track) {
      const how = { extra: { track: result.convert_track }, as: "blob" };
      media = await this.send("/v1/playable", "Preparing the player", how).catch(showProblem);
    }
    this.media = media && URL.createObjectURL(media);
    this.name.disabled = false;
    this.button = make("button", { onclick: () => this.save() }, "Save for review");
    this.row.append(this.button);
    if (!recording) this.show();
    const score = result.probability === null ? "" : `, ${result.probability.toFixed(2)}`;
    const verdict = new DOMParser().parseFromString(this.view, "text/html").querySelector(".score h2");
    this.summary = verdict.textContent + score;
    return this.summary;
  }

  save() {
    this.button.disabled = true;
    this.queue(async () => {
      const saved = this.send("/v1/review/answers", "Saving");
      const { key } = await saved.finally(() => (this.button.disabled = false));
      this.button.replaceWith(make("a", { className: "button", href: `/review#${key}` }, "Review it"));
      return `${this.summary}. Saved.`;
    });
  }

  show() {
    if (current) current.name.ariaCurrent = null;
    current = this;
    this.name.ariaCurrent = "true";
    const { player } = showView(this.view);
    if (player && this.media) player.src = this.media;
    $("#jobs").scrollIntoView({ block: "start" });
  }
}

/** A transcript goes with the recordings of the same name, as in a folder. */
function addFiles(files) {
  const split = (file) => file.name.toLowerCase().match(/^(.*?)(\.[^.]*)?$/s).slice(1);
  const kinds = picker.dataset.transcripts.split(" ");
  const rank = (file) => kinds.indexOf(split(file)[1]);
  const transcripts = files.filter((file) => rank(file) >= 0).sort((a, b) => rank(a) - rank(b));
  const recordings = files.filter((file) => rank(file) < 0);
  const partner = (file, others) => others.find((other) => split(other)[0] === split(file)[0]);
  showProblem(null);
  for (const file of recordings) new Job(file.name, { file, transcript: partner(file, transcripts) });
  for (const transcript of transcripts) {
    if (!partner(transcript, recordings)) new Job(transcript.name, { transcript });
  }
}

picker.addEventListener("change", () => {
  addFiles([...picker.files]);
  picker.value = "";
});
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") addFiles([...event.dataTransfer.files]);
  });
}

$("#options form").addEventListener("submit", (event) => event.preventDefault());
$("#typed").addEventListener("submit", (event) => {
  event.preventDefault();
  showProblem(null);
  const text = $("#text").value;
  new Job(text.length > 40 ? `${text.slice(0, 40)}\u2026` : text, { text });
});

async function toggleRecording() {
  if (recording) {
    const file = await recording.stop();
    recording = null;
    new Job(file.name, { file }, { recorded: true });
    return;
  }
  showProblem(null);
  recording = await startRecording({
    camera: $("#camera").checked,
    question: Object.fromEntries(options()).question,
    preview: $("#preview"),
    onProblem: showProblem,
    onUpdate: (result) => showView(result.view).seek(result.duration),
    onLevel(level, seconds) {
      $("#recording progress").value = level;
      $("#recording time").textContent = Demur.clock(seconds, 0);
    },
  });
  showView("");
}

$("#record").addEventListener("click", async ({ target: button }) => {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  await toggleRecording().catch(showProblem);
  Object.assign(button, { ariaBusy: null, textContent: recording ? "Stop recording" : "Start recording" });
  $("#recording").hidden = !recording;
  $("#camera").disabled = Boolean(recording);
  $("#preview").hidden = !(recording && $("#camera").checked);
  $("#record-hint").hidden = !$("#preview").hidden;
});
addEventListener("beforeunload", (event) => recording && event.preventDefault());
