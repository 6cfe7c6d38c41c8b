// Every element is made here. A string is only ever a text node or an attribute's value.

const HANDLERS = ['onclick', 'oninput', 'onchange', 'onsubmit', 'onkeydown'];
const keys = new WeakMap();

// h('a.row', {href}, children...) makes an element. Children may be nested in arrays, and those that are
// false, null, undefined or empty are left out. A `key` tells patch which element on the page is the same one.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag || 'div');
  const {key, style, value, class: more, ...attributes} = children[0]?.constructor === Object ? children.shift() : {};
  if (more) classes.push(more);
  if (classes.length) element.className = classes.join(' ');
  if (key !== undefined) keys.set(element, key);
  Object.assign(element.style, style);
  for (const [name, setting] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = setting;
    else if (setting !== false && setting != null) element.setAttribute(name, setting === true ? '' : setting);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child);
  }
  if (value !== undefined) element.value = value;
  return element;
}

// patch gives `shown` the children of `wanted` with few changes, so that focus, selection and scrolling outlive an update.
export function patch(shown, wanted) {
  const identity = (node) => `${node.nodeName} ${keys.get(node) ?? node.classList?.[0] ?? ''}`;
  const spare = Map.groupBy(shown.childNodes, identity);
  const nodes = [...wanted.childNodes].map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old) update(old, node);
    return old ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = shown.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else shown.insertBefore(node, next);
  }
}

function update(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const setting = wanted.getAttribute(name);
    // Whether a <details> is open is for the reader to say.
    if (name === 'open' || setting === shown.getAttribute(name)) continue;
    if (name === 'style') shown.style.cssText = wanted.style.cssText;
    else if (setting === null) shown.removeAttribute(name);
    else shown.setAttribute(name, setting);
  }
  for (const name of HANDLERS) shown[name] = wanted[name];
  const value = wanted.matches('input, textarea, select') ? wanted.value : undefined;
  patch(shown, wanted);
  if (value !== undefined && shown.value !== value) shown.value = value;
}

export const percent = (part, whole) => `${whole > 0 ? (100 * part) / whole : 0}%`;

// announce tells a screen reader.
export function announce(text) {
  document.getElementById('announcer').textContent = text;
}

// section is a titled part of a view. The aside stands beside the title.
export function section(name, title, aside, ...children) {
  return h(`section.${name}`, {tabindex: -1}, h('.section-head', h('h3', title), aside && h('span.muted', aside)), children);
}
