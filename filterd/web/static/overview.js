// The overview: whether mail flows, whether the filter is right, and how it scores.

import { call } from "./api.js";
import { densities, shares, sparkline } from "./charts.js";
import { card, empty, h, table, tile } from "./dom.js";
import { count, plural, share, sum } from "./format.js";

const REFRESH_MS = 3000;
const SAMPLES = 60;
// As in the alert rules.
const ENOUGH_LESSONS = 200;
const BACKLOG_SECONDS = 600;

// Counters only grow, so what is happening now shows in how they differ between samples.
let samples = [];

export async function overviewPage(_, left) {
  const page = h("div", { class: "stack" });
  async function refresh() {
    try {
      if (!document.hidden || !page.firstChild) {
        page.replaceChildren(...draw(await call("GET", "overview")));
      }
    } catch (error) {
      page.replaceChildren(banner([["bad", "No contact with filterd", error.message]]));
    }
    setTimeout(() => left.aborted || refresh(), REFRESH_MS);
  }
  await refresh();
  return page;
}

function draw(now) {
  remember(now);
  const { verdicts, scores, thresholds } = now;
  const { ham, spam } = now.reported_verdicts;
  const [flagged, missed] = [ham.spam, spam.ham + spam.unsure];
  return [
    banner(findings(now),
      `filterd ${now.version} · ${plural(now.workers, "worker")} · counts since it started`),
    h("div", { class: "tiles" },
      trafficTile(),
      tile("Ham flagged", share(flagged, flagged + verdicts.ham + verdicts.unsure),
        `${count(flagged)} reported`),
      tile("Spam missed", share(missed, missed + verdicts.spam), `${count(missed)} reported`),
      now.site
        ? tile("Site lessons", count(sum(now.site)),
          `${count(now.site.hams)}\xa0ham · ${count(now.site.spams)}\xa0spam`)
        : tile("Site lessons", "–", "the store is down")),
    h("div", { class: "pair" },
      card("Scores of mail", "The density of all scores, coloured by verdict.",
        chartOf(scores.mail, true)
          ?? empty("No mail scored yet", "Scores appear as mail passes through a listener.")),
      card("Scores of reported mail", "A density for each label, scored before it was learned.",
        chartOf(scores.reported, false)
          ?? empty("No reports yet", "Moving mail into or out of Junk makes one."))),
    card("Verdicts", "One for each recipient.", shares(verdicts)),
    card("Listeners", null, listeners(now.listeners)),
  ];

  function chartOf(counts, together) {
    if (!Object.values(counts).some(sum)) return null;
    return densities(scores.edges, counts, thresholds, together);
  }
}

function remember(now) {
  const total = (read) => sum(now.listeners.map(read));
  const sample = {
    time: Date.now(),
    messages: total((listener) => sum(listener.messages)),
    delivered: total((listener) => listener.messages.delivered),
    failed: total((listener) => listener.messages.deferred + listener.next_hop_attempts.failed),
    unscored: now.verdicts.unscored,
  };
  const last = samples.at(-1);
  const restarted = sample.messages < last?.messages;
  if (restarted || sample.time - last?.time > SAMPLES * REFRESH_MS) samples = [];
  samples = [...samples.slice(1 - SAMPLES), sample];
}

/** How much a counter has grown in the last few samples. */
const lately = (name) => samples.at(-1)[name] - (samples.at(-10) ?? samples[0])[name];

function trafficTile() {
  const rates = samples.slice(1).map((sample, index) =>
    (sample.messages - samples[index].messages) / (sample.time - samples[index].time));
  const detail = rates.length
    ? `${count((60_000 * lately("messages")) / lately("time"))} a minute`
    : "measuring the rate";
  return tile("Messages", count(samples.at(-1).messages), detail,
    rates.length > 1 && sparkline(rates));
}

/** What is wrong, worst first, as [tone, title, advice]; or else that all is well. */
function findings({ site, store_error, breaker_open, spool, shadow }) {
  const { delivered, failed } = samples.at(-1);
  const found = [
    (lately("failed") > lately("delivered") || (failed && !delivered)) &&
      ["bad", "Mail is being deferred", "Senders will try again. Check the next hop, and the log."],
    store_error &&
      ["bad", "The store is down", `Mail may go on unscored. ${store_error}`],
    !store_error && (breaker_open || lately("unscored")) &&
      ["warn", "Some mail goes on unscored", "The log gives the reason for each message."],
    spool.age_seconds > BACKLOG_SECONDS &&
      ["warn", "Reports are backing up",
        `${count(spool.reports)} wait, the oldest for ${count(spool.age_seconds / 60)} minutes.`],
    site && Math.min(site.hams, site.spams) < ENOUGH_LESSONS &&
      ["warn", "The site model knows little",
        `It needs ${ENOUGH_LESSONS} of both spam and ham. Run filterd import or filterd learn.`],
  ].filter(Boolean);
  const well = lately("messages")
    ? ["good", "Mail is flowing", "The store answers, and every message is scored."]
    : ["good", "Ready, and waiting for mail", "The store answers."];
  return [
    ...(found.length ? found : [well]),
    ...(shadow ? [["note", "Shadow mode", "Only X-Filterd-Result is written."]] : []),
  ];
}

const banner = (found, about) =>
  h("section", { class: `card banner ${found[0][0]}` },
    h("h1", { class: "unseen" }, "Overview"),
    h("ul", {}, found.map(([tone, title, advice]) =>
      h("li", { class: tone }, h("strong", {}, title), h("span", { class: "muted" }, advice)))),
    h("small", { class: "muted" }, about));

function listeners(all) {
  if (!all.length) return empty("No listeners", "Add a [[listener]] to the configuration.");
  return table(
    [["Listener"], ["Connections", "number wide"], ["Passed", "number"], ["Deferred", "number"],
      ["Refused", "number wide"], ["Next hop failures", "number wide"]],
    all.map(({ protocol, listen, next_hop, connections, messages, next_hop_attempts }) => [
      [h("code", {}, `${protocol} ${listen}`),
        next_hop && h("small", { class: "muted" }, `to ${next_hop}`)],
      count(connections),
      count(messages.delivered + messages.scored),
      count(messages.deferred),
      count(messages.refused),
      count(next_hop_attempts.failed),
    ]));
}
