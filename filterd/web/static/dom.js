// Build elements. Every string becomes a text node: nothing here can parse markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), reporting(value));
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

let noticeTimer;

export function notify(text, tone = "good") {
  const notice = document.getElementById("notice");
  notice.replaceChildren(h("p", { class: tone }, text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), tone === "good" ? 4000 : 12000);
}

/** An event handler whose failure is shown to the person. */
const reporting = (handler) => async (event) => {
  if (event.type === "submit") event.preventDefault();
  try {
    await handler(event);
  } catch (error) {
    notify(error.message, "bad");
  }
};

export const heading = (title, about, ...actions) =>
  h("div", { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, about)),
    h("div", { class: "actions" }, actions));

export const card = (title, about, ...content) =>
  h("section", { class: "card" },
    h("h2", {}, title), about && h("p", { class: "muted" }, about), content);

export const tile = (name, value, detail, picture) =>
  h("div", { class: "card tile" },
    h("span", { class: "muted" }, name), h("strong", {}, value),
    h("small", { class: "muted" }, detail), picture);

export const empty = (title, advice) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", { class: "muted" }, advice));

export const badge = (kind) => h("span", { class: `badge ${kind}` }, kind);

export const field = (name, control) => h("label", { class: "field" }, name, control);

/** Columns are [title, class] pairs; each row is a list of cells. */
export const table = (columns, rows) =>
  h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([title, kind = false]) =>
      h("th", { scope: "col", class: kind }, title)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, index) =>
      h("td", { class: columns[index][1] ?? false }, cell))))));
