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
