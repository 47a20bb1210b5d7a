/** @type {(selector: string, root?: ParentNode) => HTMLElement[]} */
export const all = (selector, root = document) => [...root.querySelectorAll(selector)].map((e) => /** @type {HTMLElement} */ (e));
/** @type {(selector: string, root?: ParentNode) => HTMLInputElement[]} */
export const inputs = (selector, root) => /** @type {HTMLInputElement[]} */ (all(selector, root));

/**
 * Leaves a text alone that is right already, so that it stays selected.
 * @type {(element: Element, text: string) => void}
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Requests a page, or posts a form. It fails if no answer comes in time.
 * @type {(url: string, seconds: number, body?: URLSearchParams) => Promise<{response: Response, page: Document}>}
 */
export async function request(url, seconds, body) {
  const signal = AbortSignal.timeout(1000 * seconds);
  const response = await fetch(url, { method: body ? "POST" : "GET", body, headers: { "X-Script": "1" }, signal });
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

/**
 * A node is patched from one with the same key. In a form, .id would be the field of that name.
 * @param {Node} node
 */
function keyOf(node) {
  return node instanceof Element ? `${node.tagName} ${node.getAttribute("id") ?? "." + node.classList[0]}` : node.nodeName;
}

/**
 * Changes a node to be like another, in place, so that focus and typed text stay. It leaves dialogs and what is marked data-fixed.
 * @type {(node: Node, wanted: Node) => void}
 */
export function patch(node, wanted) {
  if (!(node instanceof Element && wanted instanceof Element)) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  if (node.matches("[popover], [data-fixed]")) return;
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const rest = [...node.childNodes];
  const children = [...wanted.childNodes];
  const keys = children.map(keyOf);
  for (const [i, child] of children.entries()) {
    // A node that is moved loses its focus. So those before the match go, unless one of them is an element that is still wanted.
    const at = rest.findIndex((old) => keyOf(old) === keys[i] || (old instanceof Element && keys.includes(keyOf(old), i)));
    if (at >= 0 && keyOf(rest[at]) === keys[i]) {
      for (const old of rest.splice(0, at)) old.remove();
      patch(rest.splice(0, 1)[0], child);
    } else {
      node.insertBefore(child, rest[0] ?? null);
    }
  }
  for (const old of rest) old.remove();
}
