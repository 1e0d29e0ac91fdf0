(() => {
"use strict";
// Small helpers that every script shares.

/** An element. Strings among the children stay text. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  const hours = `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${minutes < 60 ? minutes : hours}:${rest}`;
}

/** The index of the last of the sorted `values` that is at most `limit`, or -1. */
function lastAtMost(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Run the action for a key, if there is one. Shortcuts of the browser's own are left alone. */
function actOnKey(event, actions) {
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  event.preventDefault();
  action(event);
}

/** Read or set a preference. Storage is refused in a notebook's frame and in some browsers. */
function preference(name, value) {
  try {
    if (value !== undefined) localStorage.setItem(`demur-${name}`, value);
    return localStorage.getItem(`demur-${name}`);
  } catch {
    return value ?? null;
  }
}

// The rows of the timeline. Each has a title, a height, `draw(pen, top)` and `read(position)`.
// A pen holds the canvas context `c`, the `colours`, the visible range and `x(position)`.

const CUE_ROW = 20;
const MOST_CUE_ROWS = 3;

const covering = (items, at) => items.filter(([start, end]) => start <= at && at < end);

/** Call `draw(left, width, item)` for each item in sight. */
function eachVisible(pen, items, draw) {
  for (const item of items) {
    if (item[1] < pen.from || item[0] > pen.to) continue;
    const left = Math.max(pen.x(item[0]), pen.left - 4);
    draw(left, Math.max(1, Math.min(pen.x(item[1]), pen.right + 4) - left), item);
  }
}

function box(pen, left, top, width, height, colour, alpha = 1) {
  Object.assign(pen.c, { fillStyle: colour, globalAlpha: alpha });
  if (width < 8) pen.c.fillRect(left, top, width, height);
  else {
    pen.c.beginPath();
    pen.c.roundRect(left, top, width - 1, height, Math.min(3, height / 2));
    pen.c.fill();
  }
  pen.c.globalAlpha = 1;
}

/** Write text if it fits, and say whether it did. */
function caption(pen, text, left, middle, width, colour) {
  if (width < 20 || pen.c.measureText(text).width > width - 7) return false;
  pen.c.fillStyle = colour;
  pen.c.fillText(text, left + 4, middle);
  return true;
}

function rule(pen, x1, y1, x2, y2, colour, dash = []) {
  pen.c.strokeStyle = colour;
  pen.c.setLineDash(dash);
  pen.c.beginPath();
  pen.c.moveTo(x1, y1);
  pen.c.lineTo(x2, y2);
  pen.c.stroke();
  pen.c.setLineDash([]);
}

function axisLane({ timed }) {
  const seconds = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
  const steps = timed ? seconds : [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000];
  return {
    title: timed ? "Time" : "Words",
    height: 22,
    read: (at) => [timed ? clock(at) : `word ${Math.floor(at) + 1}`],
    draw(pen, top) {
      const least = 64 / pen.scale;
      const step = steps.find((size) => size >= least) ?? 10 ** Math.ceil(Math.log10(least));
      for (let tick = Math.floor(pen.from / step); tick * step <= pen.to; tick++) {
        const x = Math.round(pen.x(tick * step)) + 0.5;
        rule(pen, x, top + 4, x, pen.height, pen.colours.line);
        const text = timed ? clock(tick * step, step < 1 ? 1 : 0) : String(tick * step);
        caption(pen, text, x, top + 11, pen.right - x, pen.colours.muted);
      }
    },
  };
}

function curveLane({ curve, moments, parts, threshold }) {
  const height = 92;
  return {
    title: "A/H",
    detail: "0 to 1",
    height,
    read: (at) => covering(curve, at).slice(-1).map((item) => `A/H ${item[2].toFixed(2)}`),
    draw(pen, top) {
      const y = (probability) => top + 6 + (1 - probability) * (height - 6);
      const { ah, muted } = pen.colours;
      eachVisible(pen, moments, (left, width) => box(pen, left, top + 1, width, height - 1, ah, 0.1));
      eachVisible(pen, curve, (left, width, [, , probability]) => {
        const high = probability >= threshold;
        box(pen, left, y(probability), width, y(0) - y(probability), high ? ah : muted, 0.25);
        box(pen, left, y(probability) - 1, width, 2.5, high ? ah : muted);
        const middle = y(probability) + (probability > 0.25 ? 11 : -9);
        caption(pen, probability.toFixed(2), left, middle, width, pen.colours.ink);
      });
      eachVisible(pen, parts, (left, width) => {
        if (width > 30) rule(pen, left, top, left, top + height, muted, [2, 3]);
      });
      if (threshold !== null) rule(pen, pen.left, y(threshold), pen.right, y(threshold), muted, [5, 4]);
    },
  };
}

function cueLane({ channel, cues, unusable }) {
  // Cues that overlap go on separate rows.
  const latest = [];
  const placed = cues.map(([start, end, name]) => {
    let row = latest.findIndex((cue) => cue[1] <= start);
    if (row < 0) row = Math.min(latest.length, MOST_CUE_ROWS - 1);
    if (latest[row]) latest[row][2].next = start;
    return (latest[row] = [start, end, { name, row, next: Infinity }]);
  });
  const height = Math.max(1, latest.length) * CUE_ROW + 8;
  return {
    title: channel[0].toUpperCase() + channel.slice(1),
    colour: channel,
    height,
    read: (at) => [
      ...covering(cues, at).map((cue) => cue[2]),
      ...covering(unusable, at).map((gap) => `${channel} not used: ${gap[2]}`),
    ],
    draw(pen, top) {
      eachVisible(pen, unusable, (left, width, gap) => {
        box(pen, left, top + 1, width, height - 1, pen.hatching);
        caption(pen, gap[2], left, top + height / 2, width, pen.colours.ink);
      });
      eachVisible(pen, placed, (left, width, [, , { name, row, next }]) => {
        const y = top + 5 + row * CUE_ROW;
        box(pen, left, y, width, CUE_ROW - 2, pen.colours[channel]);
        if (caption(pen, name, left, y + 9.5, width, pen.colours.card)) return;
        const room = Math.min(pen.x(next), pen.right) - left - width;
        caption(pen, name, left + width - 1, y + 9.5, room, pen.colours[channel]);
      });
    },
  };
}

function contourLane(title, unit, values, rate, filled) {
  const height = 46;
  const stride = Math.ceil(values.length / 4000);
  const sorted = values.filter((value, at) => value !== null && at % stride === 0).sort((a, b) => a - b);
  if (!sorted.length) return null;
  const high = sorted[Math.floor(sorted.length * 0.99)] + 1;
  const low = filled ? Math.max(sorted[0], high - 50) : sorted[Math.floor(sorted.length * 0.01)] - 1;
  return {
    title,
    detail: filled ? `${Math.round(high - low)} ${unit} range` : `${Math.round(low)}\u2013${Math.round(high)} ${unit}`,
    height,
    read(at) {
      const value = values[Math.round(at * rate)] ?? null;
      return value === null ? [] : [`${Math.round(value)} ${unit}`];
    },
    draw(pen, top) {
      const bottom = top + height - (filled ? 0 : 4);
      const y = (value) => bottom - clamp((value - low) / (high - low), 0, 1) * (height - 8);
      // At most one point a pixel, so that drawing costs the same at any length.
      const step = Math.max(1, Math.floor(rate / pen.scale));
      const stop = Math.min(values.length, pen.to * rate + 2 * step);
      const path = new Path2D();
      let last = null;
      for (let at = Math.max(0, Math.floor((pen.from * rate) / step) * step); at < stop + step; at += step) {
        let [sum, count] = [0, 0];
        for (let each = at; each < Math.min(at + step, stop); each++) {
          if (values[each] !== null) [sum, count] = [sum + values[each], count + 1];
        }
        const x = pen.x(at / rate);
        if (count && last === null) path.moveTo(x, filled ? bottom : y(sum / count));
        if (count) path.lineTo(x, y(sum / count));
        else if (filled && last !== null) path.lineTo(last, bottom);
        last = count ? x : null;
      }
      pen.c.save();
      const { voice } = pen.colours;
      Object.assign(pen.c, { strokeStyle: voice, fillStyle: voice, lineWidth: 1.5, lineJoin: "round" });
      pen.c.globalAlpha = filled ? 0.4 : 1;
      pen.c[filled ? "fill" : "stroke"](path);
      pen.c.restore();
    },
  };
}

/** A coder's moments. Shape and words tell their states apart, not colour alone. */
function marksLane(editor) {
  const height = 34;
  return {
    title: "Yours",
    height,
    editor,
    read: () => [],
    draw(pen, top) {
      const items = editor.marks().map((mark) => [mark.start, mark.end, mark]);
      eachVisible(pen, items, (left, width, [, , mark]) => {
        const { ah, ink, card } = pen.colours;
        const fill = { accepted: [ah], open: [ah, 0.25], rejected: [pen.hatching] }[mark.state];
        box(pen, left, top + 5, width, height - 9, ...fill);
        const text = mark.state === "open" ? "to check" : mark.state;
        caption(pen, text, left + 3, top + height / 2 + 1, width - 3, mark.state === "accepted" ? card : ink);
        if (mark !== editor.selected()) return;
        for (const x of [left - 1, left + width - 3]) box(pen, x, top + 2, 3, height - 3, ink);
      });
    },
  };
}

function lanesOf(data, editor) {
  const { contours } = data;
  return [
    axisLane(data),
    editor && marksLane(editor),
    data.curve.length && curveLane(data),
    ...data.lanes.map(cueLane),
    contours && contourLane("Pitch", "Hz", contours.pitch, contours.rate, false),
    contours && contourLane("Loudness", "dB", contours.loudness, contours.rate, true),
  ].filter(Boolean);
}

// The timeline: one canvas the size of the window, over a strip as long as the zoom makes it.

const COLOURS = ["ink", "muted", "line", "card", "ah", "language", "voice", "face"];
const GUTTER = 78;
const EDGE_PIXELS = 7;
// In seconds or words. Anything longer opens zoomed in, or its cues would run together.
const LONGEST_SHOWN_WHOLE = 300;
const OPENING_PIXELS = 5;
const MOST_STRIP_PIXELS = 8e6; // browsers cannot scroll much further

class Timeline {
  constructor(card, data, { onSeek, editor, signal }) {
    Object.assign(this, { data, onSeek, zoom: 1, position: 0 });
    this.scroller = card.querySelector(".scroller");
    this.canvas = card.querySelector("canvas");
    this.readout = card.querySelector(".readout");
    this.lanes = lanesOf(data, editor);
    this.height = 0;
    for (const lane of this.lanes) {
      lane.top = this.height;
      this.height += lane.height;
    }

    const observer = new ResizeObserver(() => this.resize());
    observer.observe(this.scroller);
    signal.addEventListener("abort", () => observer.disconnect());
    document.addEventListener("demur-theme", () => this.resize(), { signal });
    this.scroller.addEventListener("scroll", () => this.redraw());
    this.canvas.addEventListener("pointerdown", (event) => this.press(event));
    this.canvas.addEventListener("pointermove", (event) => this.point(event));
    this.canvas.addEventListener("pointerup", (event) => this.release(event));
    this.canvas.addEventListener("pointercancel", () => (this.drag = null));
    for (const button of card.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.zoomBy(Number(button.dataset.zoom)));
    }
    if (data.length > LONGEST_SHOWN_WHOLE) {
      this.zoom = Math.max(1, (data.length * OPENING_PIXELS) / (this.scroller.clientWidth || 1000));
      this.readout.textContent = "Scroll sideways, or zoom out, to see the rest.";
    }
    this.resize();
  }

  get scale() {
    return (Math.max(1, this.width - GUTTER) * this.zoom) / this.data.length;
  }

  resize() {
    const { canvas } = this;
    this.width = this.scroller.clientWidth;
    canvas.parentElement.style.width = `${GUTTER + this.scale * this.data.length}px`;
    Object.assign(canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
    canvas.width = this.width * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    // A canvas cannot read the style sheet's colours, so they are resolved through its own.
    this.colours = {};
    for (const name of COLOURS) {
      canvas.style.color = `var(--${name})`;
      this.colours[name] = getComputedStyle(canvas).color;
    }
    const tile = make("canvas", { width: 6, height: 6 }).getContext("2d");
    tile.globalAlpha = 0.45;
    rule({ c: tile }, 0, 6, 6, 0, this.colours.muted);
    this.hatching = canvas.getContext("2d").createPattern(tile.canvas, "repeat");
    this.draw();
  }

  zoomBy(factor) {
    const most = Math.min(this.data.length / 2, MOST_STRIP_PIXELS / this.width);
    this.zoom = clamp(this.zoom * factor, 1, Math.max(1, most));
    this.resize();
    this.scroller.scrollLeft = this.position * this.scale - (this.width - GUTTER) / 2;
  }

  /** Put the playhead at `position`, and keep it in sight. */
  show(position) {
    this.position = position;
    const x = position * this.scale - this.scroller.scrollLeft;
    if (x < 0 || x > this.width - GUTTER) this.scroller.scrollLeft += x - 40;
    this.scroller.ariaValueNow = position.toFixed(2);
    this.scroller.ariaValueText = this.describe(position);
    this.redraw();
  }

  describe(position) {
    return this.lanes.flatMap((lane) => lane.read(position)).join(" \u00b7 ");
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      this.draw();
    });
  }

  draw() {
    const { colours, scale, width, height, hatching } = this;
    const c = this.canvas.getContext("2d");
    const from = this.scroller.scrollLeft / scale;
    const pen = { c, colours, scale, height, hatching, from, left: GUTTER, right: width };
    pen.to = from + (width - GUTTER) / scale;
    pen.x = (position) => GUTTER + (position - from) * scale;

    c.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    c.clearRect(0, 0, width, height);
    Object.assign(c, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
    for (const lane of this.lanes) lane.draw(pen, lane.top);
    box(pen, Math.min(pen.x(this.position), this.zoom > 1 ? Infinity : width - 2), 0, 2, height, colours.ink);
    c.clearRect(0, 0, GUTTER, height);
    for (const { title, detail, colour, top, height: size } of this.lanes) {
      rule(pen, 0, top + size - 0.5, width, top + size - 0.5, colours.line);
      Object.assign(c, { font: "600 12px system-ui, sans-serif", fillStyle: colours[colour ?? "ink"] });
      c.fillText(title, 0, top + size / 2 - (detail ? 7 : 0), GUTTER - 6);
      Object.assign(c, { font: "10px system-ui, sans-serif", fillStyle: colours.muted });
      if (detail) c.fillText(detail, 0, top + size / 2 + 8, GUTTER - 6);
    }
  }

  positionOf(event) {
    const pixels = event.offsetX - GUTTER + this.scroller.scrollLeft;
    return clamp(pixels / this.scale, 0, this.data.length);
  }

  /** What a drag from here would take hold of, in the lane of a coder's moments. */
  grip(event) {
    const { editor } = this.lanes.findLast((lane) => lane.top <= event.offsetY) ?? {};
    if (!editor) return null;
    const at = this.positionOf(event);
    const near = (edge) => Math.abs(edge - at) * this.scale < EDGE_PIXELS;
    const mark = [editor.selected(), ...editor.marks()].find(
      (one) => one && (near(one.start) || near(one.end) || (one.start < at && at < one.end)),
    );
    const edge = mark && ["start", "end"].find((name) => near(mark[name]));
    return { editor, mark, edge, start: mark?.start, end: mark?.end };
  }

  press(event) {
    if (event.button || event.offsetX < GUTTER) return;
    this.drag = { ...this.grip(event), at: this.positionOf(event), x: event.offsetX };
    this.canvas.setPointerCapture(event.pointerId);
    if (this.drag.mark) this.drag.editor.select(this.drag.mark);
  }

  point(event) {
    const [at, drag] = [this.positionOf(event), this.drag];
    this.readout.textContent = this.describe(at);
    if (!drag) {
      const grip = this.grip(event);
      this.canvas.style.cursor = !grip ? "" : grip.edge ? "ew-resize" : grip.mark ? "grab" : "crosshair";
      return;
    }
    if (!drag.editor) return this.onSeek(at);
    drag.moved ||= Math.abs(event.offsetX - drag.x) > 3;
    if (!drag.moved) return;
    if (!drag.mark) Object.assign(drag, { mark: drag.editor.add(drag.at), edge: "end", start: drag.at });
    const shift = clamp(at - drag.at, -drag.start, this.data.length - drag.end);
    const span = { start: [at, drag.end], end: [drag.start, at] }[drag.edge];
    drag.editor.move(drag.mark, ...(span ?? [drag.start + shift, drag.end + shift]));
  }

  release(event) {
    const { drag } = this;
    this.drag = null;
    if (drag?.moved) drag.editor.done();
    else if (drag) this.onSeek(this.positionOf(event));
    this.readout.textContent = this.describe(this.positionOf(event));
  }
}

// One answer: keeps the player, the timeline and the transcript at the same position.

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
    const options = { onSeek: (at) => this.seek(at), editor, signal: this.closing.signal };
    this.timeline = card && new Timeline(card, this.data, options);
    this.timeline?.scroller.addEventListener("keydown", (event) => this.keyOnTimeline(event));
    this.transcript?.addEventListener("keydown", (event) => this.keyOnTranscript(event));
    root.addEventListener("click", ({ target }) => {
      const jump = target.closest(".jump");
      if (jump) this.play(Number(jump.dataset.start), Number(jump.dataset.end));
      if (target.matches(".w")) this.seek(this.starts[this.words.indexOf(target)]);
    });
    for (const name of ["play", "seeked"]) this.player?.addEventListener(name, () => this.follow());
    this.player?.addEventListener("error", () => {
      if (this.timeline) this.timeline.readout.textContent = "This browser could not play the recording.";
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

// Sort and filter the index. Only a page of rows is in the document at a time.

const PAGE_ROWS = 200;
const NUMERIC = new Set(["probability", "moments", "duration"]);

function startIndex(card) {
  const [form, body, more] = ["form", "tbody", "#more"].map((name) => card.querySelector(name));
  const rows = [...body.rows].map((row) => ({
    ...row.dataset,
    row,
    text: row.cells[0].textContent.toLowerCase(),
  }));
  const collator = new Intl.Collator(undefined, { numeric: true });
  let limit = PAGE_ROWS;

  function show() {
    const { search, least, most, ...chosen } = Object.fromEntries(new FormData(form));
    const wanted = Object.entries(chosen).filter(([, value]) => value);
    const matching = rows.filter(
      (one) =>
        one.text.includes(search.toLowerCase()) &&
        wanted.every(([key, value]) => one[key] === value) &&
        (!least || Number(one.probability) >= Number(least)) &&
        (!most || Number(one.probability) <= Number(most)),
    );
    const shown = matching.slice(0, limit).map(({ row }) => Object.assign(row, { hidden: false }));
    body.replaceChildren(...shown);
    more.hidden = shown.length === matching.length;
    card.querySelector("[role=status]").textContent = matching.length
      ? `Showing ${shown.length.toLocaleString()} of ${matching.length.toLocaleString()}`
      : "No answer matches these filters.";
  }

  function sortBy(button) {
    const [key, heading] = [button.dataset.sort, button.parentElement];
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : NUMERIC.has(key);
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
    const compare = NUMERIC.has(key) ? (a, b) => a - b : collator.compare;
    // Blanks go last in either direction.
    rows.sort((a, b) => !a[key] - !b[key] || (descending ? -1 : 1) * compare(a[key], b[key]) || 0);
    show();
  }

  for (const button of card.querySelectorAll("[data-sort]")) {
    button.addEventListener("click", () => sortBy(button));
  }
  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    limit += PAGE_ROWS;
    show();
  });
  // After going back, the browser restores the filters only once the page has loaded.
  addEventListener("pageshow", show);
  show();
}

// Start whatever the page holds, and give the app's scripts what they share with it.

const systemDark = matchMedia("(prefers-color-scheme: dark)");

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
  document.dispatchEvent(new Event("demur-theme"));
}

setTheme(preference("theme"));
systemDark.addEventListener("change", () => setTheme());
document.querySelector("#theme")?.addEventListener("click", () => {
  const now = document.documentElement.dataset.theme ?? (systemDark.matches ? "dark" : "light");
  setTheme(preference("theme", now === "dark" ? "light" : "dark"));
});

for (const root of document.querySelectorAll(".view")) new View(root);
for (const card of document.querySelectorAll("#index")) startIndex(card);

globalThis.Demur = { View, actOnKey, clamp, clock, make, preference };
})();
