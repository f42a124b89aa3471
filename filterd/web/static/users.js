// Find a user.

import { call, latestOnly } from "./api.js";
import { empty, field, h, heading } from "./dom.js";
import { count, plural } from "./format.js";

const TYPING_PAUSE_MS = 250;

export async function usersPage() {
  const results = h("div");
  const search = latestOnly(
    () => call("GET", `users?${new URLSearchParams({ q: input.value })}`),
    (found) => results.replaceChildren(...list(found, input.value)));

  // Each search reads every name in the store, so wait until the typing stops.
  async function oninput() {
    const typed = input.value;
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    if (typed === input.value) await search();
  }
  const input = h("input", {
    type: "search", autocapitalize: "none", spellcheck: "false", "data-focus": true, oninput,
  });
  async function onsubmit() {
    await search();
    const links = results.querySelectorAll("a");
    if (links.length === 1) links[0].click();
  }

  await search();
  return h("div", { class: "stack" },
    heading("Users", "Everyone who has taught filterd, or has thresholds of their own."),
    h("section", { class: "card" },
      h("form", { role: "search", onsubmit }, field("Address, or part of one", input)),
      results));
}

const link = (name, text = name) => h("a", { href: `#/users/${encodeURIComponent(name)}` }, text);

function list({ users, total }, wanted) {
  if (!total && !wanted.trim()) {
    return [empty("No users yet", "A person gets a model with their first report.")];
  }
  if (!total) {
    return [empty("Nobody matches", ["The site model scores their mail. ",
      link(wanted.trim(), "Set thresholds for this address")])];
  }
  const summary = total > users.length
    ? `The first ${users.length} of ${count(total)} users. Type more to narrow them down.`
    : plural(total, "user");
  return [
    h("p", { class: "muted summary", role: "status" }, summary),
    h("ul", { class: "people" }, users.map((name) => h("li", {}, link(name)))),
  ];
}
