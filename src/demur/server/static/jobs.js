// The list of answers: analyses them one at a time, counts them, and shows the one that is wanted.

import { $, showView } from "./client.js";
import { Job } from "./job.js";

const { make } = Demur;

export class JobList {
  jobs = [];
  waiting = new Set();
  /** The answer that the view belongs to, whether or not its result is in yet. */
  wanted = null;
  /** While recording, the view is the live one. */
  live = false;

  add(answers, options) {
    const jobs = answers.map((fields) => new Job(this, fields, options));
    for (const job of jobs) {
      this.jobs.push(job);
      $("#jobs").append(job.row);
      if (job.state === "waiting") this.analyze(job, { first: jobs.length === 1 });
    }
    if (jobs.length === 1 && !this.isPlaying) this.wanted = jobs[0];
    this.reveal(jobs[0]?.row);
    return jobs;
  }

  reveal(row) {
    $("#study").hidden = false;
    row?.scrollIntoView({ block: "nearest" });
  }

  get isPlaying() {
    return this.player ? !this.player.paused : false;
  }

  /** What the user has just asked for goes `first`, ahead of the rest of a folder. */
  analyze(job, { first }) {
    job.enter("waiting");
    if (first) this.waiting = new Set([job, ...this.waiting]);
    else this.waiting.add(job);
    if (!this.running) this.run();
  }

  async run() {
    this.running = true;
    while (this.waiting.size) {
      const [next] = this.waiting;
      this.waiting.delete(next);
      await next.analyze();
    }
    this.running = false;
  }

  /** Each speaker's result gets a row of its own, in the place of their file's. */
  split(job, replies, media) {
    if (!this.jobs.includes(job)) return;
    const parts = replies.map((reply) => {
      const { id, speaker, participant } = reply;
      const part = new Job(this, { ...job.fields, id, speaker, participant }, { recorded: job.recorded });
      const ownChoices = Object.entries(reply.choices).filter(([title]) => title !== "Speaker");
      return [part, { ...reply, choices: Object.fromEntries(ownChoices) }];
    });
    this.jobs.splice(this.jobs.indexOf(job), 1, ...parts.map(([part]) => part));
    job.row.replaceWith(...parts.map(([part]) => part.row));
    if (this.wanted === job) this.wanted = null;
    for (const [part, reply] of parts) part.during("Analysing", (options) => part.take(reply, media, options));
  }

  /** A result never takes the view from another, and never interrupts a player. */
  finished(job) {
    if (!this.jobs.includes(job) || this.live) return;
    if (!this.shown && this.wanted?.state !== "waiting") this.wanted = job;
    if (job === this.shown || (job === this.wanted && !this.isPlaying)) this.show(job);
    const isTyping = document.activeElement.matches("textarea, input:not([type=file])");
    if (this.jobs.length === 1 && !isTyping) $("#study").scrollIntoView({ block: "start" });
  }

  show(job, { scroll = false } = {}) {
    const same = job && job === this.shown && job.view === this.html && job.media === this.media;
    if (!same) {
      this.shown?.part(".name").removeAttribute("aria-current");
      job?.part(".name").setAttribute("aria-current", "true");
      Object.assign(this, { shown: job, html: job?.view, media: job?.media });
      this.player = showView(job?.view ?? "")?.player;
      if (this.player && job.media) this.player.src = job.media;
    }
    this.wanted = job;
    if (scroll) $("#result").scrollIntoView({ block: "start" });
  }

  remove(job) {
    const onlyCopy = job.recorded && !job.recordingKept;
    if (onlyCopy && !confirm(`This is the only copy of ${job.fields.id}. Remove it?`)) return;
    this.jobs.splice(this.jobs.indexOf(job), 1);
    this.waiting.delete(job);
    job.row.remove();
    if (this.shown === job) this.show(null);
    URL.revokeObjectURL(job.media);
    this.count();
  }

  /** Files whose speaker is still open: those that ask, and those not yet analysed. */
  get undecided() {
    const open = ({ state, fields }) => (fields.file || fields.transcript) && !fields.speaker && !fields.channel && ["asking", "waiting", "working"].includes(state);
    return this.jobs.filter(open);
  }

  takeParticipants() {
    for (const job of this.undecided) {
      job.turn.then(() => job.state === "done" || job.choose({ speaker: "participant" }, { first: false }));
    }
  }

  /** Once for many changes, so that a survey of thousands is not counted thousands of times. */
  count() {
    this.counting ??= setTimeout(() => {
      this.counting = null;
      const number = (...states) => this.jobs.filter((job) => states.includes(job.state)).length;
      const [all, left, asking, failed] = [this.jobs.length, number("waiting", "working"), number("asking"), number("failed")];
      const said = [`${number("done", "blank")} of ${all} done`, asking && `${asking} waiting for your choice`, failed && `${failed} failed`];
      $("#count").textContent = all ? said.filter(Boolean).join(", ") : "";
      Object.assign($("#overall"), { hidden: !left, max: all || 1, value: all - left });
      $("#participants").hidden = !(this.undecided.length > 1 && this.undecided.some((job) => job.state === "asking"));
      $("#for-all").hidden = !number("done");
      $("#with-recordings").parentElement.hidden = !this.jobs.some((job) => job.fields.file);
    }, 50);
  }

  skip(skipped) {
    for (const { name, reason } of skipped) $("#skipped ul").append(make("li", {}, make("bdi", {}, name), `: ${reason}`));
    const count = $("#skipped ul").children.length;
    $("#skipped summary").textContent = `${count} skipped`;
    $("#skipped").hidden = !count;
    if (count) this.reveal();
  }
}
