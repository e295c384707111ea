import { h, show } from "./dom.js";
import { bytes, byteRate, clock, text } from "./format.js";

const height = 168, margin = { top: 10, right: 14, bottom: 24, left: 76 };

// Points further apart than this have a restart between them, and no line.
const gapMs = 7000;

const timeSteps = [15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1000);

// valueTicks are round in the measure's own units, and reach at least to most.
function valueTicks(most, measure) {
  const unit = measure === bytes || measure === byteRate ? 1024 ** Math.floor(Math.log(most) / Math.log(1024)) : 1;
  const rough = most / unit / 4, power = 10 ** Math.floor(Math.log10(rough));
  const step = unit > 1 && rough > 200 ? 256 * unit : [1, 2, 5, 10].find((m) => m * power >= rough) * power * unit;
  return Array.from({ length: Math.ceil(most / step - 1e-9) + 1 }, (_, i) => i * step);
}

const tickLabel = (measure, value) => (value === 0 ? "0" : text(measure, value).replace(/(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)/, "$1"));

// A point that has no neighbour is drawn as a line of no length, which its round cap makes a dot.
function linePath(points, key, x, y) {
  let lastMs = -Infinity;
  return points.map(({ time_ms: ms, load }) => {
    if (load[key] === undefined) return (lastMs = -Infinity), "";
    const at = `${x(ms).toFixed(1)} ${y(load[key]).toFixed(1)}`, joined = ms - lastMs < gapMs;
    lastMs = ms;
    return joined ? `L${at}` : `M${at}h0`;
  }).join("");
}

// A plot is {title, help, measure, least, series: [[key, label]], points, fromMs, toMs, silence}. The axis reaches at
// least to least, and silence is said while there is no line.
class TimeChart extends HTMLElement {
  #plot;
  #pointerX;
  #resizes = new ResizeObserver(() => this.#draw());

  constructor() {
    super();
    this.addEventListener("pointermove", (event) => this.#point(event.clientX - this.getBoundingClientRect().left));
    this.addEventListener("pointerleave", () => this.#point(undefined));
  }

  connectedCallback() { this.#resizes.observe(this); }

  disconnectedCallback() { this.#resizes.disconnect(); }

  get plot() { return this.#plot; }

  set plot(plot) {
    this.#plot = plot;
    this.#draw();
  }

  #point(x) {
    this.#pointerX = x;
    this.#draw();
  }

  #draw() {
    if (this.clientWidth === 0) return;
    const { title, help, measure, least, series, points, fromMs, toMs, silence } = this.#plot;
    const right = this.clientWidth - margin.right, bottom = height - margin.bottom;
    const values = points.flatMap(({ load }) => series.map(([key]) => load[key])).filter((value) => value !== undefined);
    const ticks = valueTicks(Math.max(least, ...values), measure);
    const x = (ms) => margin.left + ((ms - fromMs) / (toMs - fromMs)) * (right - margin.left);
    const y = (value) => bottom - (value / ticks.at(-1)) * (bottom - margin.top);
    const distance = (point) => Math.abs(x(point.time_ms) - this.#pointerX);
    const pointed = this.#pointerX !== undefined && points.length > 0 && points.reduce((a, b) => (distance(a) < distance(b) ? a : b));
    const load = (pointed || points.at(-1))?.load ?? {};
    show(this,
      h("div.legend", h("h2", { title: help }, title), h("span.faint", pointed && clock(pointed.time_ms)),
        series.map(([key, label], i) => h("span.key", { class: `series${i}` }, `${label} `, h("b", load[key] === undefined ? "–" : text(measure, load[key]))))),
      h("svg", { width: "100%", height, role: "img", "aria-label": `${title} over time` },
        h("g", ticks.map((value) => [
          h("line.grid", { x1: margin.left, x2: right, y1: y(value), y2: y(value) }),
          h("text", { x: margin.left - 8, y: y(value) + 4, "text-anchor": "end" }, tickLabel(measure, value)),
        ])),
        h("g", this.#timeAxis(x, right, bottom)),
        series.map(([key], i) => h("path", { class: `series${i}`, d: linePath(points, key, x, y) })),
        values.length === 0 && h("text.silence", { x: (margin.left + right) / 2, y: y((ticks.at(-1) + ticks.at(-2)) / 2) + 4, "text-anchor": "middle" }, silence),
        pointed && h("g",
          h("line.cursor", { x1: x(pointed.time_ms), x2: x(pointed.time_ms), y1: margin.top, y2: bottom }),
          series.map(([key], i) => load[key] !== undefined && h("circle", { class: `series${i}`, cx: x(pointed.time_ms), cy: y(load[key]), r: 3 })))));
  }

  #timeAxis(x, right, bottom) {
    const { fromMs, toMs } = this.#plot;
    const step = timeSteps.find((ms) => x(fromMs + ms) - x(fromMs) >= 72) ?? timeSteps.at(-1);
    const marks = [];
    for (let ms = Math.ceil(fromMs / step) * step; ms <= toMs; ms += step) {
      marks.push(h("line.grid", { x1: x(ms), x2: x(ms), y1: bottom, y2: bottom + 4 }));
      if (x(ms) < right - 14) marks.push(h("text", { x: x(ms), y: bottom + 17, "text-anchor": "middle" }, clock(ms).slice(0, step < 60_000 ? 8 : 5)));
    }
    return marks;
  }
}

customElements.define("time-chart", TimeChart);

export const chart = (plot) => Object.assign(h("time-chart.card"), { plot });
