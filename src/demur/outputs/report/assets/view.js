// One answer: keeps the player, the timeline and the transcript at the same position.

const span = (row) => row.querySelector(".jump")?.dataset ?? { start: 0, end: 0 };
const MOMENT_ORDERS = {
  strongest: () => 0, // as the page lists them
  earliest: (row) => span(row).start,
  longest: (row) => span(row).start - span(row).end,
};

function startMoments(card) {
  const list = card.querySelector("ol");
  const rows = [...list.children];
  card.querySelector("select")?.addEventListener("change", ({ target }) => {
    const rank = MOMENT_ORDERS[target.value];
    list.replaceChildren(...rows.toSorted((a, b) => rank(a) - rank(b)));
  });
  card.querySelector(".unfold")?.addEventListener("click", ({ currentTarget: button }) => {
    button.ariaExpanded = !list.classList.toggle("folded");
    if (button.ariaExpanded === "false") button.scrollIntoView({ block: "nearest" });
  });
}

class View {
  /** `editor` adds a lane in which a coder's moments can be dragged. */
  constructor(root, editor = null) {
    this.data = JSON.parse(root.querySelector(".drawing").textContent);
    this.player = root.querySelector("audio, video");
    this.transcript = root.querySelector(".transcript");
    this.words = [...root.querySelectorAll(".w")];
    this.starts = this.data.words ?? this.words.map((_, index) => index);
    // Speakers overlap, so words are not always in order of time.
    this.order = [...this.starts.keys()].sort((a, b) => this.starts[a] - this.starts[b]);
    this.sorted = this.order.map((index) => this.starts[index]);
    this.position = 0;
    this.closing = new AbortController();

    const card = root.querySelector(".timeline");
    const { signal } = this.closing;
    const isPlaying = () => this.player?.paused === false;
    const options = { onSeek: (at) => this.seek(at), isPlaying, editor, signal };
    this.timeline = card && new Timeline(card, this.data, options);
    this.timeline?.scroller.addEventListener("keydown", (event) => this.keyOnTimeline(event));
    this.transcript?.addEventListener("keydown", (event) => this.keyOnTranscript(event));
    root.addEventListener("click", ({ target }) => {
      const jump = target.closest(".jump");
      if (jump) {
        this.play(Number(jump.dataset.start), Number(jump.dataset.end));
        // With nothing to hear, what is wanted is the passage among its neighbours.
        if (!this.player) this.transcript?.scrollIntoView({ block: "nearest" });
      }
      const start = this.starts[this.words.indexOf(target)] ?? target.closest(".aside")?.dataset.start;
      if (start === undefined || !getSelection().isCollapsed) return;
      // A coder clicks a word to put a moment's edge there, so the playhead must stay on it.
      if (editor) this.seek(Number(start));
      else this.play(Number(start));
    });
    for (const card of root.querySelectorAll(".moments-card")) startMoments(card);
    for (const place of root.querySelectorAll(".player")) startDock(place, signal);
    if (!this.player) return;
    for (const name of ["play", "seeked"]) this.player.addEventListener(name, () => this.follow());
    this.player.addEventListener("error", () => {
      const note = make("p", { className: "note" }, "This browser could not play the recording.");
      root.querySelector(".why").append(note);
    });
  }

  close() {
    this.closing.abort();
    this.player?.pause();
  }

  seek(position) {
    this.stopAt = null;
    this.show(clamp(position, 0, this.data.length));
    if (this.player) this.player.currentTime = this.position;
  }

  play(start, end) {
    this.seek(start);
    this.stopAt = end;
    this.resume();
  }

  resume() {
    // A refusal to play shows as the player's own error.
    this.player?.play().catch(() => {});
  }

  toggle() {
    this.stopAt = null;
    if (this.player?.paused) this.resume();
    else this.player?.pause();
  }

  follow() {
    const { player } = this;
    if (this.stopAt && player.currentTime >= this.stopAt) {
      this.stopAt = null;
      player.pause();
    }
    this.show(player.currentTime);
    cancelAnimationFrame(this.frame);
    if (!player.paused) this.frame = requestAnimationFrame(() => this.follow());
  }

  /** The rank in time of the word at the playhead. Players round a seek down a little. */
  get rank() {
    return lastAtMost(this.sorted, this.position + 0.005);
  }

  show(position) {
    this.position = position;
    this.timeline?.show(position);
    const word = this.words[this.order[this.rank]];
    if (word === this.current) return;
    this.current?.classList.remove("now");
    this.current = word;
    if (!word) return;
    word.classList.add("now");
    // Scroll the transcript only: the page must stay where the reader put it.
    const [inner, outer] = [word, this.transcript].map((one) => one.getBoundingClientRect());
    if (inner.top < outer.top || inner.bottom > outer.bottom) {
      this.transcript.scrollTop += inner.top - outer.top - outer.height / 3;
    }
  }

  /** The words that start within a stretch. */
  quote(start, end) {
    const [first, last] = [start, end].map((edge) => lastAtMost(this.sorted, edge - 0.005) + 1);
    return this.order.slice(first, last).map((index) => this.words[index].textContent).join("").trim();
  }

  /** The keys that move the playhead and play. */
  get keys() {
    const step = (sign) => (event) => this.seek(this.position + sign * (event.shiftKey ? 10 : 1));
    return { ArrowLeft: step(-1), ArrowRight: step(1), " ": () => this.toggle() };
  }

  keyOnTimeline(event) {
    const zoom = (factor) => () => this.timeline.zoomBy(factor);
    const ends = { Home: () => this.seek(0), End: () => this.seek(this.data.length) };
    actOnKey(event, { ...this.keys, ...ends, "+": zoom(2), "=": zoom(2), "-": zoom(0.5) });
  }

  keyOnTranscript(event) {
    const go = (rank) => this.seek(this.sorted[clamp(rank, 0, this.sorted.length - 1)]);
    actOnKey(event, {
      ...this.keys,
      ArrowLeft: () => go(lastAtMost(this.sorted, this.sorted[this.rank] - 0.001)),
      ArrowRight: () => go(this.rank + 1),
    });
  }
}
