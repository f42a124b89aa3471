// Pictures. They are placed in percentages, so they fit any width and their text keeps its size.

import { h, svg } from "./dom.js";
import { chance, count, logOddsOf, probabilityOf, share, signed, sum } from "./format.js";

const PLOT = { top: 26, bottom: 176, height: 198 };
const percent = (fraction) => `${(100 * fraction).toFixed(2)}%`;

/**
 * A histogram density for each entry of `counts`. Each has an area of 1, or all have `together`.
 * Bin i ends at edges[i], and the two outer bins take everything beyond.
 */
export function densities(edges, counts, thresholds, together) {
  const step = edges[1] - edges[0];
  const [low, high] = [edges[0] - step, edges.at(-1) + step];
  const x = (logOdds) => Math.min(1, Math.max(0, (logOdds - low) / (high - low)));
  const series = Object.entries(counts).filter(([, bins]) => sum(bins));
  const whole = (bins) => sum(together ? Object.values(counts).flat() : bins);
  const peak = Math.max(...series.map(([, bins]) => Math.max(...bins) / whole(bins)));

  const bars = series.map(([kind, bins]) => bins.map((messages, index) => {
    const height = Math.max(1.5, (messages / whole(bins) / peak) * (PLOT.bottom - PLOT.top - 6));
    const start = low + index * step;
    return messages && svg("rect", {
      class: `bar ${kind}`, rx: 1.5, y: PLOT.bottom - height, height,
      x: percent(x(start + 0.06 * step)), width: percent(0.88 / bins.length),
    }, svg("title", {}, `${count(messages)} ${kind} near ${signed(start + step / 2, 1)}`));
  }));

  const [ham, spam] = [thresholds.ham, thresholds.spam].map((at) => x(logOddsOf(at)));
  const marker = (at, text, anchor, dx) => [
    svg("line", { class: "threshold", x1: percent(at), x2: percent(at), y1: 4, y2: PLOT.bottom }),
    svg("text", { x: percent(at), y: 14, dx, "text-anchor": anchor }, text),
  ];
  const ticks = edges.filter((edge, index) => index % ((edges.length - 1) / 8) === 0).slice(1, -1);
  const about = series.map(([kind, bins]) => `${count(sum(bins))} ${kind}`).join(", ");

  return h("figure", {},
    svg("svg", { class: "chart", height: PLOT.height, role: "img", "aria-label": about },
      svg("rect", {
        class: "band", x: percent(ham), width: percent(spam - ham), y: 4, height: PLOT.bottom - 4,
      }),
      bars,
      marker(ham, `ham below ${chance(thresholds.ham)}`, "end", -6),
      marker(spam, `spam above ${chance(thresholds.spam)}`, spam > 0.75 ? "end" : "start",
        spam > 0.75 ? -6 : 6),
      svg("line", { class: "axis", x1: 0, x2: "100%", y1: PLOT.bottom, y2: PLOT.bottom }),
      ticks.map((tick) =>
        svg("text", { x: percent(x(tick)), y: PLOT.bottom + 16, "text-anchor": "middle" },
          tick ? signed(tick, 0) : "0", svg("title", {}, chance(probabilityOf(tick)))))),
    h("figcaption", { class: "legend" },
      series.map(([kind, bins]) => key(kind, count(sum(bins)))),
      h("span", { class: "muted end" }, "log-odds of spam")));
}

const key = (kind, text) =>
  h("span", { class: `key ${kind}` }, kind, " ", h("span", { class: "muted" }, text));

/** One bar, split among the counts, with a legend. */
export function shares(counts) {
  const parts = Object.entries(counts);
  return h("figure", {},
    h("div", { class: "shares" }, parts.map(([kind, value]) =>
      value && h("span", { class: kind, "--share": value / sum(counts) }))),
    h("figcaption", { class: "legend" }, parts.map(([kind, value]) =>
      key(kind, value ? `${count(value)} · ${share(value, sum(counts))}` : "0"))));
}

export function sparkline(values) {
  const peak = Math.max(...values) || 1;
  const points = values.map((value, index) => `${index},${(1 - value / peak).toFixed(3)}`);
  const viewBox = `0 -0.1 ${Math.max(1, values.length - 1)} 1.2`;
  return svg("svg",
    { class: "sparkline", viewBox, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("polyline", { points: points.join(" ") }));
}

/** A bar from the middle: left for ham, right for spam. */
export const pull = (logOdds, largest) =>
  h("span", {
    class: `pull ${logOdds < 0 ? "ham" : "spam"}`,
    "--length": percent(Math.abs(logOdds) / largest / 2),
  });
