// One coder's label and moments for one answer. The timeline's lane calls the first six methods.

import { $ } from "./client.js";

const { clamp, clock, make } = Demur;
const USUAL_LENGTH = { seconds: 4, words: 8 };

// The keys are listed, so that equal codings give equal text.
const snapshot = (coding) => JSON.stringify(coding, ["label", "marks", "start", "end", "state", "before"]);

export class Editor {
  /** `onChange(coding)` is called after every finished change. `history` is for undo, and is added to. */
  constructor(coding, history, onChange) {
    Object.assign(this, { coding, history, onChange });
    if (history.at(-1) !== snapshot(coding)) history.push(snapshot(coding));
    this.current = coding.marks[0];
  }

  marks() {
    return this.coding.marks;
  }

  selected() {
    return this.current;
  }

  select(mark) {
    this.current = mark;
    this.draw();
  }

  add(start, end = start) {
    const mark = { state: "accepted" };
    this.coding.marks.push(mark);
    this.move(mark, start, end);
    return mark;
  }

  /** A moment that a coder takes the trouble to move is one that they accept. */
  move(mark, ...edges) {
    const { step } = this;
    const length = Math.floor(this.view.data.length / step) * step;
    const tidy = (value) => Number(value.toFixed(2));
    const [start, end] = edges.map((edge) => Math.round(edge / step) * step).sort((a, b) => a - b);
    mark.start = tidy(clamp(start, 0, Math.max(0, length - step)));
    mark.end = tidy(Math.max(mark.start + step, Math.min(end, length)));
    Object.assign(mark, { state: "accepted", before: undefined });
    this.select(mark);
  }

  done() {
    const { coding } = this;
    coding.marks.sort((a, b) => a.start - b.start);
    if (coding.marks.some((mark) => mark.state === "accepted")) coding.label = 1;
    const now = snapshot(coding);
    if (now !== this.history.at(-1)) {
      this.history.push(now);
      this.onChange(coding);
    }
    this.draw();
  }

  attach(view) {
    this.view = view;
    this.step = view.data.timed ? 0.01 : 1;
    for (const edge of ["start", "end"]) {
      const input = Object.assign($(`#${edge}`), { step: view.data.timed ? "any" : 1, max: view.data.length });
      input.onchange = () => {
        if (input.value) this.setEdge(edge, input.valueAsNumber);
        this.done();
      };
    }
    this.draw();
  }

  setEdge(edge, position) {
    const { start, end } = { ...this.current, [edge]: position };
    if (this.current) this.move(this.current, start, end);
  }

  /** "No A/H" rejects every moment, and no label leaves none accepted. Both remember what was. */
  setLabel(label) {
    this.coding.label = label;
    for (const mark of this.marks()) {
      const own = mark.before ?? mark.state;
      mark.state = label === 0 ? "rejected" : label === null && own === "accepted" ? "open" : own;
      mark.before = mark.state === own ? undefined : own;
    }
  }

  judge(state) {
    if (!this.current) return;
    Object.assign(this.current, { state, before: undefined });
    const next = this.marks().find((mark) => mark.state === "open" && mark.start >= this.current.start);
    if (next) this.goTo(next);
  }

  goTo(mark) {
    if (!mark) return;
    this.select(mark);
    this.view.seek(mark.start);
  }

  undo() {
    if (this.history.length < 2) return;
    const at = this.marks().indexOf(this.current);
    this.history.pop();
    this.coding = JSON.parse(this.history.at(-1));
    this.current = this.marks()[at] ?? this.marks()[0];
    this.onChange(this.coding);
  }

  get keys() {
    const { view, current } = this;
    const { timed, length } = view.data;
    const at = this.marks().indexOf(current);
    const nudge = (sign) => () => {
      const by = current && clamp(sign * (timed ? 0.1 : 1), -current.start, length - current.end);
      if (current) this.move(current, current.start + by, current.end + by);
    };
    const actions = {
      1: () => this.setLabel(1),
      0: () => this.setLabel(0),
      "-": () => this.setLabel(null),
      a: () => this.judge("accepted"),
      r: () => this.judge("rejected"),
      m: () => length && this.add(view.position, view.position + USUAL_LENGTH[timed ? "seconds" : "words"]),
      x: () => {
        if (current) this.marks().splice(at, 1);
        this.current = this.marks()[Math.max(0, at - 1)];
      },
      "[": () => this.setEdge("start", timed ? view.position : Math.floor(view.position)),
      "]": () => this.setEdge("end", timed ? view.position : Math.floor(view.position) + 1),
      ",": nudge(-1),
      ".": nudge(1),
      j: () => this.goTo(this.marks()[at + 1] ?? current),
      k: () => this.goTo(this.marks()[at - 1] ?? current),
      o: () => current && view.play(current.start, current.end),
      u: () => this.undo(),
    };
    const finished = ([key, action]) => [key, () => (action(), this.done())];
    return Object.fromEntries(Object.entries(actions).map(finished));
  }

  draw() {
    const { view, current, coding } = this;
    const focused = $("#marks").contains(document.activeElement);
    const rows = coding.marks.map((mark) => {
      const quote = view.quote(mark.start, mark.end);
      const button = make(
        "button",
        { className: mark.state, ariaCurrent: String(mark === current), title: quote, onclick: () => this.goTo(mark) },
        make("span", {}, view.data.timed ? `${clock(mark.start)} ${quote}` : quote),
        make("small", {}, mark.state === "open" ? "to check" : mark.state),
      );
      return make("li", {}, button);
    });
    fillPicks($("#marks"), rows, focused);
    $("#mark-tools").hidden = !current;
    for (const edge of ["start", "end"]) $(`#${edge}`).value = current?.[edge] ?? "";
    for (const button of document.querySelectorAll("[data-label]")) {
      button.ariaPressed = String(Number(button.dataset.label) === coding.label);
    }
    view.timeline?.redraw();
  }
}

/** Replace a list's rows, keeping the current one in sight and, if asked, in focus. */
export function fillPicks(list, rows, focus) {
  list.replaceChildren(...rows);
  const chosen = list.querySelector("[aria-current=true]");
  if (!chosen) return;
  const top = chosen.parentElement.offsetTop;
  list.scrollTop = clamp(list.scrollTop, top + 40 - list.clientHeight, top - 4);
  if (focus) chosen.focus({ preventScroll: true });
}
