// Ask for the token, and show the page that the address bar names.

import { call, token } from "./api.js";
import { empty, field, h, notify } from "./dom.js";
import { messagePage } from "./message.js";
import { overviewPage } from "./overview.js";
import { userPage } from "./user.js";
import { usersPage } from "./users.js";

// A page takes what follows its name in the address, and a signal that it has been left.
const PAGES = new Map([
  ["overview", overviewPage],
  ["users", (address) => (address ? userPage(address) : usersPage())],
  ["message", messagePage],
]);

const main = document.querySelector("main");
const nav = document.querySelector("nav");
const signOutButton = document.getElementById("sign-out");
let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, wanted, argument = ""] = location.hash.split("/");
  const name = PAGES.has(wanted) ? wanted : "overview";
  nav.hidden = signOutButton.hidden = !token.get();
  for (const link of nav.children) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;

  let page;
  try {
    page = token.get() ? await PAGES.get(name)(decodeURIComponent(argument), signal) : signInPage();
  } catch (error) {
    page = h("div", { class: "card", role: "alert" },
      empty("This page cannot load", error.message));
  }
  if (signal.aborted) return;
  main.replaceChildren(page);
  document.title = `${main.querySelector("h1")?.textContent ?? "Error"} · filterd`;
  (main.querySelector("[data-focus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function signInPage() {
  const input = h("input", {
    type: "password", required: true, autocomplete: "current-password", "data-focus": true,
  });
  const onsubmit = () => {
    token.set(input.value.trim());
    return call("GET", "overview").then(show, (error) => {
      if (error.status !== 401) signOut(error.message);
    });
  };
  return h("form", { class: "card sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    h("p", { class: "muted" },
      "Paste the token from the file named by ", h("code", {}, "http.token_file"),
      ", usually ", h("code", {}, "/var/lib/filterd/token"), ". This tab keeps it until closed."),
    field("Token", input),
    h("button", { class: "primary" }, "Sign in"));
}

function signOut(cause) {
  token.clear();
  if (cause) notify(cause, "bad");
  show();
}

signOutButton.addEventListener("click", () => signOut());
addEventListener("token-refused", () => signOut("That token is not right."));
addEventListener("hashchange", show);
// Left alone, a browser would open a dropped file, and render its HTML.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
show();
