// One answer on the first page: its fields, its result and its row. The server keeps none of it.

import { choiceLists } from "./choices.js";
import { $, download, request } from "./client.js";
import { checkReadable, checkSize, sendBundle } from "./files.js";

const { make } = Demur;
const LABELS = ["participant", "question"];

export class Job {
  /** `list` is the page's JobList. `problem` is why the answer could not be listed. */
  constructor(list, { problem = null, ...fields }, { recorded = false } = {}) {
    Object.assign(this, { list, fields, recorded, problem, unlisted: Boolean(problem) });
    this.row = $("#job").content.firstElementChild.cloneNode(true);
    this.part(".name bdi").textContent = fields.id;
    this.part(".name").onclick = () => list.show(this, { scroll: true });
    for (const name of LABELS) {
      const input = Object.assign(this.part(`[name=${name}]`), { value: fields[name] ?? "" });
      input.onchange = () => this.relabel(name, input.value.trim() || null);
    }
    const actions = {
      retry: () => list.analyze(this, { first: true }),
      save: () => this.save(),
      results: () => this.during("Writing the results", (options) => downloadResults([this], options)),
      recording: () => this.downloadRecording(),
      remove: () => list.remove(this),
    };
    for (const [name, action] of Object.entries(actions)) this.part(`.${name}`).onclick = action;
    this.turn = Promise.resolve();
    this.enter(problem ? "failed" : this.isBlank ? "blank" : "waiting");
  }

  part(selector) {
    return this.row.querySelector(selector);
  }

  get isBlank() {
    return !(this.fields.file || this.fields.transcript || this.fields.text);
  }

  /** Whether leaving the page would lose a recording, or work that the user has not taken away. */
  get atRisk() {
    if (this.recorded && !this.recordingKept) return true;
    return ["waiting", "working"].includes(this.state) || (this.state === "done" && !this.resultKept);
  }

  /** `state` is waiting, working, asking, done, failed or blank. */
  enter(state) {
    this.state = state;
    this.draw();
    this.list.count();
  }

  draw() {
    const { state, result, doing } = this;
    const score = result?.probability == null ? "" : `, ${result.probability.toFixed(2)}`;
    const said = {
      waiting: "Waiting",
      blank: "No answer",
      failed: `Failed: ${this.problem}`,
      asking: "Several people speak. Whose answer is it?",
      done: `${this.headline}${score}${this.key ? ". Saved." : ""}`,
    };
    this.row.className = state;
    this.part(".state").textContent = doing ?? said[state];
    this.part("progress").hidden = !doing;
    this.part(".name").disabled = state !== "done";
    Object.assign(this.part(".trouble"), { hidden: !this.trouble, textContent: this.trouble ?? "" });
    const shown = {
      retry: state === "failed" && !this.unlisted,
      save: state === "done" && !this.key,
      review: state === "done" && this.key,
      results: state === "done",
      recording: this.recorded,
      choices: ["asking", "done", "failed"].includes(state) && this.part(".choices ul"),
    };
    for (const [name, visible] of Object.entries(shown)) this.part(`.${name}`).hidden = !visible;
    for (const name of ["save", "results"]) this.part(`.${name}`).disabled = Boolean(doing);
    if (this.key) this.part(".review").href = `/review#${this.key}`;
  }

  /** Run `work` after this answer's earlier work, showing its progress. A failure costs no result. */
  during(doing, work) {
    const progress = this.part("progress");
    const onProgress = (share) => {
      this.doing = share < 1 ? "Uploading" : doing;
      if (share < 1) progress.value = share;
      else progress.removeAttribute("value");
      this.draw();
    };
    this.turn = this.turn.then(async () => {
      this.trouble = null;
      onProgress(1);
      await work({ onProgress }).catch((error) => (this.trouble = `${doing} failed: ${error.message}`));
      this.doing = null;
      this.draw();
    });
    return this.turn;
  }

  async send(url, fields, options) {
    const filled = Object.entries(fields).filter(([, value]) => value != null);
    const files = filled.map(([, value]) => value).filter((value) => value instanceof Blob);
    checkSize(files.reduce((sum, file) => sum + file.size, 0), "the file is");
    await checkReadable(files);
    // A multipart form would change the line breaks in a text, and so the positions in its result.
    const form = files.length ? new FormData() : new URLSearchParams();
    for (const [name, value] of filled) form.append(name, name === "columns" ? JSON.stringify(value) : value);
    return request("POST", url, form, options);
  }

  analyze() {
    return this.during("Analysing", async (options) => {
      this.enter("working");
      const sent = { ...this.fields };
      try {
        const [reply, ...more] = [await this.send("/v1/analyze?view=true", sent, options)].flat();
        const media = await this.playable(reply, options);
        if (more.length) this.list.split(this, [reply, ...more], media);
        else await this.take(reply, media, options);
      } catch (error) {
        this.problem = error.message;
        if (this.list.shown === this) this.list.show(null);
        if (error.reply?.choices) this.offer(error.reply.choices, true);
        this.enter(error.reply?.cause === "speaker" && this.part(".choices ul") ? "asking" : "failed");
      }
    });
  }

  async playable({ convert_track: track }, options) {
    const { file } = this.fields;
    if (!track) return file;
    return this.send("/v1/playable", { file, track }, { ...options, as: "blob" }).catch((error) => {
      this.trouble = `There is no player: ${error.message}`;
    });
  }

  async take({ view, headline, player, choices, convert_track, ...result }, media, options) {
    URL.revokeObjectURL(this.media);
    Object.assign(this, { view, headline, player, result, media: media && URL.createObjectURL(media) });
    this.key = this.resultKept = this.problem = null;
    this.offer(choices, false);
    this.enter("done");
    this.list.finished(this);
    await this.applyLabels(options); // those that were typed meanwhile
  }

  offer(choices, open) {
    const chosen = Object.entries(choices).map(([title, options]) => {
      const name = options.find((option) => option.chosen)?.name;
      return name ? (name.startsWith(title) ? name : `${title}: ${name}`) : `Choose a ${title.toLowerCase()}`;
    });
    const lists = choiceLists(choices, (fields) => this.choose(fields));
    this.part(".choices").replaceChildren(make("summary", {}, chosen.join(" \u00b7 ")), ...lists);
    this.part(".choices").open = open;
  }

  choose(fields, { first = true } = {}) {
    Object.assign(this.fields, fields);
    this.list.analyze(this, { first });
  }

  relabel(name, value) {
    this.fields[name] = value;
    this.key = this.resultKept = null;
    if (this.state === "done") this.during("Relabelling", (options) => this.applyLabels(options));
  }

  /** Bring the result in line with the row's labels. A question can change the score. */
  async applyLabels(options) {
    const { result, player } = this;
    const labels = Object.fromEntries(LABELS.map((name) => [name, this.fields[name] ?? null]));
    if (this.state !== "done" || LABELS.every((name) => labels[name] === result[name])) return;
    const sent = { result: new Blob([JSON.stringify(result)]), player, ...labels };
    const view = await this.send("/v1/relabel", sent, options);
    if (view === null) return this.list.analyze(this, { first: true });
    Object.assign(this, { view, result: { ...result, ...labels } });
    this.list.finished(this);
  }

  save() {
    return this.during("Saving", async (options) => {
      if (this.key || this.state !== "done") return;
      const sent = JSON.stringify(this.fields);
      const { key } = await this.send("/v1/review/answers", this.fields, options);
      this.recordingKept = true;
      if (sent === JSON.stringify(this.fields)) Object.assign(this, { key, resultKept: true });
    });
  }

  downloadRecording() {
    download(this.fields.file, this.fields.file.name);
    this.recordingKept = true;
  }
}

/** A zip of the tables, annotation files and report. An answer without a result is a row that says why. */
export async function downloadResults(jobs, options) {
  const withRecordings = $("#with-recordings").checked;
  const names = new Map();
  const results = new Map(jobs.filter((job) => job.state === "done").map((job) => [job, job.result]));
  const answers = jobs.map((job) => {
    const { id, participant, question, columns, file } = job.fields;
    const answer = { id, participant, question, columns };
    if (job.state === "blank") return answer;
    if (job.state !== "done") return { ...answer, problem: job.problem ?? "it had not been analysed yet" };
    if (file && withRecordings && !names.has(file)) names.set(file, `${names.size}/${file.name}`);
    return { ...answer, result: job.result, file: names.get(file) };
  });
  const files = [...names].map(([file, name]) => [name, file]);
  const bytes = files.reduce((sum, [, file]) => sum + file.size, 0);
  checkSize(bytes, "together the recordings are", "; untick With the recordings, or download answers one by one");
  const zip = await sendBundle("/v1/export", files, { answers }, { ...options, as: "blob" });
  download(zip, jobs.length > 1 ? "demur-results.zip" : `${jobs[0].fields.id.slice(-80)} results.zip`);
  for (const [job, result] of results) {
    job.resultKept ||= job.result === result;
    job.recordingKept ||= withRecordings;
  }
}
