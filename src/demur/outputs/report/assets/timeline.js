// The timeline: one canvas the size of the window, over a strip as long as the zoom makes it.

const COLOURS = ["ink", "muted", "line", "card", "ah", "language", "voice", "face"];
const GUTTER = 78;
const EDGE_PIXELS = 7;
// In seconds or words. Anything longer opens zoomed in, or its cues would run together.
const LONGEST_SHOWN_WHOLE = 300;
const OPENING_PIXELS = 5;
const PRINTED_PIXELS = 900;
const MOST_STRIP_PIXELS = 8e6; // browsers cannot scroll much further

class Timeline {
  constructor(card, data, { onSeek, isPlaying, editor, signal }) {
    Object.assign(this, { data, onSeek, isPlaying, zoom: 1, position: 0 });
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
    addEventListener("beforeprint", () => this.print(), { signal });
    addEventListener("afterprint", () => this.endPrint(), { signal });
    this.scroller.addEventListener("scroll", () => this.redraw());
    this.canvas.addEventListener("pointerdown", (event) => this.press(event));
    this.canvas.addEventListener("pointermove", (event) => this.point(event));
    this.canvas.addEventListener("pointerup", (event) => this.release(event));
    this.canvas.addEventListener("pointerleave", () => this.read(this.position));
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
    this.width = this.printing ? PRINTED_PIXELS : this.scroller.clientWidth;
    canvas.parentElement.style.width = `${GUTTER + this.scale * this.data.length}px`;
    Object.assign(canvas.style, { width: `${this.width}px`, height: `${this.height}px` });
    this.density = this.printing ? 3 : devicePixelRatio;
    canvas.width = this.width * this.density;
    canvas.height = this.height * this.density;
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

  /** Paper gets the whole length, in the light colours. `printing` keeps what the screen had. */
  print() {
    this.printing ??= { zoom: this.zoom, left: this.scroller.scrollLeft };
    this.zoom = 1;
    this.canvas.style.colorScheme = "light";
    this.resize();
  }

  endPrint() {
    if (!this.printing) return;
    const { zoom, left } = this.printing;
    Object.assign(this, { zoom, printing: null });
    this.canvas.style.colorScheme = "";
    this.resize();
    this.scroller.scrollLeft = left;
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
    this.scroller.ariaValueText = this.read(position);
    this.redraw();
  }

  /** Say under the timeline what lies at `position`. */
  read(position) {
    const text = this.lanes.flatMap((lane) => lane.read(position)).join(" \u00b7 ");
    return (this.readout.textContent = text);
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
    const from = this.printing ? 0 : this.scroller.scrollLeft / scale;
    const pen = { c, colours, scale, height, hatching, from, left: GUTTER, right: width };
    pen.to = from + (width - GUTTER) / scale;
    pen.x = (position) => GUTTER + (position - from) * scale;

    c.setTransform(this.density, 0, 0, this.density, 0, 0);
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
    if (!this.isPlaying()) this.read(at);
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
    this.read(this.positionOf(event));
  }
}
