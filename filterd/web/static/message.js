// Score a pasted or dropped message, show the evidence, and teach it. The message is only ever
// sent to filterd: nothing of it is shown but its subject and its features, as text.

import { call, latestOnly, modelPath } from "./api.js";
import { pull } from "./charts.js";
import { badge, card, empty, field, h, heading, notify, table } from "./dom.js";
import { chance, decimal, signed, size } from "./format.js";

const EVIDENCE_ROWS = 20;
const OUTCOMES = {
  learned: "Learned.",
  relabelled: "Learned, in place of the earlier label.",
  forgotten: "Forgotten.",
  unchanged: "Nothing changed: filterd already had it that way.",
};

export function messagePage(address) {
  let file = null; // sent as it is, since the text box would change its bytes

  const user = h("input", {
    value: address, placeholder: "Empty for the site model",
    autocapitalize: "none", spellcheck: "false",
  });
  const text = h("textarea", {
    rows: 14, spellcheck: "false", wrap: "off", required: true, oninput: () => choose(null),
    placeholder: "Paste the source, with its headers,\nor drop a file here.",
  });
  const picker = h("input", {
    type: "file", hidden: true, onchange: () => choose(picker.files[0]),
  });
  const fileName = h("small", { class: "muted" });
  const nothing = h("div", { class: "card" },
    empty("No message yet", "Its verdict appears here, with what moved the score."));
  const result = h("div", { class: "stack" }, nothing);

  async function choose(chosen) {
    file = chosen;
    picker.value = "";
    text.required = !file;
    fileName.textContent = file ? `${file.name} · ${size(file.size)}` : "";
    if (!file) return;
    text.value = "";
    await check();
  }

  let asked; // the model and the message of the verdict on show
  const explain = latestOnly(
    () => call("POST", `${modelPath(asked.address)}/explain?limit=${EVIDENCE_ROWS}`, asked.message),
    (answer) =>
      result.replaceChildren(verdictCard(answer, asked.address, teach), evidenceCard(answer)));

  async function check() {
    asked = { address: user.value.trim(), message: file ?? text.value.trimStart() };
    result.replaceChildren(nothing);
    await explain();
    result.querySelector("[tabindex]")?.focus();
  }

  async function teach(label) {
    const path = `${modelPath(asked.address)}/feedback?label=${label}`;
    const { outcome } = await call("POST", path, asked.message);
    await explain();
    document.getElementById(`teach-${label}`)?.focus();
    notify(OUTCOMES[outcome]);
  }

  const form = h("form", { class: "card", onsubmit: check },
    field("Recipient", user), field("Message", text),
    h("div", { class: "actions" },
      h("button", { class: "primary" }, "Check"),
      h("button", { type: "button", onclick: () => picker.click() }, "Choose a file…"),
      picker, fileName));
  return h("div", {
    class: "stack",
    ondragover: () => form.classList.add("dropping"),
    ondragleave: () => form.classList.remove("dropping"),
    ondrop: ({ dataTransfer: { files } }) => {
      form.classList.remove("dropping");
      return files.length && choose(files[0]);
    },
  },
  heading("Message", "See what filterd makes of a message now, and why."),
  h("div", { class: "sided reverse" }, form, result));
}

function verdictCard({ verdict, probability, log_odds, model, subject }, address, teach) {
  const button = (label, text) =>
    h("button", { id: `teach-${label}`, class: label, onclick: () => teach(label) }, text);
  return h("section", { class: `card verdict ${verdict}`, tabindex: -1, "aria-label": "Verdict" },
    h("div", { class: "headline" },
      badge(verdict), h("strong", {}, chance(probability)),
      h("span", { class: "muted" }, `likely spam · log-odds ${signed(log_odds)}`)),
    h("p", { class: "subject" }, h("bdi", {}, subject || "(no subject)")),
    h("p", { class: "muted" },
      address
        ? ["For ", h("a", { href: `#/users/${encodeURIComponent(address)}` }, address),
          model === "user" ? ", by their own model and the site's." : ", by the site model alone."]
        : "By the site model. Teaching it here changes everyone's verdicts."),
    h("div", { class: "actions" },
      button("spam", "Teach as spam"), button("ham", "Teach as ham"), button("forget", "Forget")));
}

function evidenceCard({ evidence, rest, base, log_odds }) {
  if (!evidence.length) {
    return card("Evidence", null,
      empty("Nothing to go on", "No model knows any part of this message."));
  }
  const largest = Math.max(...evidence.map((piece) => Math.abs(piece.log_odds)));
  const seen = ({ log_odds, ham, spam }) => (ham || spam
    ? [signed(log_odds, 3), h("small", { class: "muted" }, `${decimal(ham)} : ${decimal(spam)}`)]
    : h("span", { class: "muted" }, "–"));
  const sumRow = (name, value) => [name, "", "", "", signed(value, 3)];
  return card("Evidence", "What moved the score, in log-odds. Counts are weighted, ham : spam.",
    table(
      [["Feature"], ["Site", "number wide"], ["User", "number wide"], ["Ham · spam", "pulls"],
        ["Adds", "number"]],
      [
        ...evidence.map((piece) => [
          [h("code", {}, h("bdi", {}, piece.text)), h("small", { class: "muted" }, piece.family)],
          seen(piece.site),
          seen(piece.user),
          pull(piece.log_odds, largest),
          signed(piece.log_odds, 3),
        ]),
        sumRow("All other features", rest),
        sumRow("Starting point", base),
        sumRow(h("strong", {}, "Score"), log_odds),
      ]));
}
