// One user: the size of their model, their lessons and thresholds, and export and erase.

import { call, modelPath } from "./api.js";
import { badge, card, empty, field, h, heading, notify, table, tile } from "./dom.js";
import { chance, count, days, moment, plural, probabilityOf, size } from "./format.js";

const FIRST_LESSONS = 25;
const MOST_LESSONS = 10_000; // in one answer

export async function userPage(address) {
  const path = modelPath(address);
  const page = h("div", { class: "stack" });
  let shown = FIRST_LESSONS;

  async function load() {
    const [account, lessons, { thresholds }] = await Promise.all([
      call("GET", path).catch((error) => {
        if (error.status !== 404) throw error;
        return { name: address, hams: 0, spams: 0, features: 0, bytes: 0, unknown: true };
      }),
      call("GET", `${path}/lessons?limit=${shown}`),
      call("GET", "site"),
    ]);
    const focused = document.activeElement.id;
    page.replaceChildren(
      heading(account.name,
        account.oldest
          ? `Taught ${days(account.oldest, account.newest)}.`
          : "The site model scores their mail.",
        h("a", { class: "button", href: `#/message/${encodeURIComponent(account.name)}` },
          "Try a message")),
      h("div", { class: "tiles" },
        tile("Ham lessons", count(account.hams)), tile("Spam lessons", count(account.spams)),
        tile("Features", count(account.features)), tile("Model size", size(account.bytes))),
      h("div", { class: "sided", tabindex: -1 },
        card("Recent lessons", "No text of a message is stored.", lessonList(lessons)),
        h("div", { class: "stack" },
          thresholdsCard(account.thresholds, thresholds), dataCard(account))));
    // Redrawing must not send someone who uses the keyboard back to the top.
    const target = focused && (document.getElementById(focused) ?? page.lastChild);
    if (target) target.focus({ preventScroll: true });
  }

  async function change(method, part, done, body) {
    await call(method, `${path}/${part}`, body);
    await load();
    notify(done);
  }

  function lessonList({ lessons, total }) {
    if (!total) return empty("No lessons", "Moving mail into or out of Junk makes one.");
    const more = () => ((shown = Math.min(2 * shown, MOST_LESSONS)), load());
    return [
      table(
        [["Label"], ["Reported"], ["Source", "wide"], ["Scored before", "number wide"],
          [h("span", { class: "unseen" }, "Action"), "number"]],
        lessons.map((lesson) => [
          badge(lesson.label),
          [moment(lesson.time),
            h("small", { class: "muted" }, h("code", {}, lesson.digest.slice(0, 12)))],
          lesson.source,
          chance(probabilityOf(lesson.log_odds_before)),
          h("button", {
            id: `undo-${lesson.digest}`,
            "aria-label": `Undo the ${lesson.label} lesson ${lesson.digest.slice(0, 12)}`,
            // The second half of a double click would land on the next lesson.
            onclick: ({ detail: clicks }) =>
              clicks < 2 && change("DELETE", `lessons/${lesson.digest}`, "The lesson is undone."),
          }, "Undo"),
        ])),
      total > lessons.length &&
        h("div", { class: "actions" }, h("button", { id: "more", onclick: more }, "Show more"),
          h("span", { class: "muted" }, `${count(lessons.length)} of ${count(total)}`)),
    ];
  }

  function thresholdsCard(own, site) {
    const input = (name) => h("input", {
      id: `${name}-threshold`, type: "number", min: 0, max: 1, step: "any", required: true,
      value: (own ?? site)[name],
    });
    const [ham, spam] = [input("ham"), input("spam")];
    const onsubmit = () => change("PUT", "thresholds", "The thresholds are saved.",
      JSON.stringify({ ham: ham.valueAsNumber, spam: spam.valueAsNumber }));
    const onclick = () => change("DELETE", "thresholds", "The site's thresholds apply again.");
    return card("Thresholds",
      `${own ? "Their own" : "The site's"}, as probabilities of spam. Mail in between is unsure.`,
      h("form", { onsubmit },
        h("div", { class: "fields" }, field("Ham below", ham), field("Spam above", spam)),
        h("div", { class: "actions" },
          h("button", { id: "save", class: "primary" }, "Save"),
          own && h("button", { id: "reset", type: "button", onclick }, "Use the site's"))));
  }

  function dataCard({ name, hams, spams, unknown = false }) {
    async function download() {
      const text = JSON.stringify(await call("GET", `${path}/export`), null, 2);
      const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
      h("a", { href, download: `${name}.json` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }
    async function erase() {
      await call("DELETE", modelPath(name)).finally(() => dialog.close());
      notify(`${name} is erased.`);
      location.hash = "#/users";
    }
    const dialog = h("dialog", { class: "card", "aria-labelledby": "erase-title" },
      h("h2", { id: "erase-title" }, `Erase ${name}?`),
      h("p", { class: "muted" },
        `This removes their thresholds and ${plural(hams + spams, "lesson")}, `,
        "and what those taught the site model. It cannot be undone."),
      h("div", { class: "actions" },
        h("button", { onclick: () => dialog.close() }, "Cancel"),
        h("button", { class: "primary spam", onclick: erase }, "Erase for good")));
    return card("Their data", "Everything that filterd holds about this person.",
      h("div", { class: "actions" },
        h("button", { disabled: unknown, onclick: download }, "Export"),
        h("button", { disabled: unknown, class: "spam", onclick: () => dialog.showModal() },
          "Erase…")),
      dialog);
  }

  await load();
  return page;
}
