// Building the page. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** @param {Child[]} children */
function present(children) {
  return children.filter((child) => child !== false && child !== undefined);
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) {
      element.style.setProperty(name, String(value)); // the policy forbids the style attribute
    } else {
      element.setAttribute(name, String(value));
    }
  }
  element.append(...present(children));
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function input(id) {
  return /** @type {HTMLInputElement} */ (byID(id));
}

/**
 * Sets an element's content. What has not changed is left alone, with its selection and focus.
 * @param {string} id @param {Child[]} children
 */
export function show(id, ...children) {
  const target = byID(id);
  const fresh = [...html("div", {}, ...children).childNodes];
  const old = [...target.childNodes];
  if (fresh.length !== old.length) {
    target.replaceChildren(...fresh);
    return;
  }
  fresh.forEach((child, i) => child.isEqualNode(old[i]) || old[i].replaceWith(child));
}

/** @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  return html("table", {},
    html("thead", {}, html("tr", {}, ...headings.map((heading) => html("th", {}, heading)))),
    html("tbody", {}, ...rows.map((row) => html("tr", {}, ...row.map((cell) => html("td", {}, cell))))));
}

/** A name that a user chose, which must not turn the text around it right to left. @param {string} text */
export function name(text) {
  return html("bdi", { class: "name" }, text);
}

/** @param {string} tone @param {string} text */
export function pill(tone, text) {
  return html("span", { class: `pill ${tone}` }, text);
}

/** @param {Child[]} children */
export function muted(...children) {
  return html("p", { class: "muted" }, ...children);
}

/** @param {Child[]} children */
export function notice(...children) {
  return html("p", { class: "notice warning" }, ...children);
}

/** @param {string} what @param {import("./api.js").Failure} failure */
export function failed(what, failure) {
  return notice(failure.lacksQuorum ? `${what} needs a quorum: ` : `${what} failed: `, failure.message);
}
