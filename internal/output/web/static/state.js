// All that the page shows is drawn from `state` and the address. Whoever changes either calls redraw.

const savedElement = document.getElementById('saved');
export const saved = savedElement && JSON.parse(savedElement.textContent);

// In a report on several clusters, an ID is unique only together with its context.
for (const f of saved?.report.findings ?? []) {
  if (f.context) f.id += `-${f.context.replace(/[^A-Za-z0-9-]/g, (c) => `_${c.charCodeAt(0).toString(16)}_`)}`;
}

export const state = {
  report: saved?.report,
  status: undefined,
  // lost says why the server is not heard, and heard when it last was.
  lost: '',
  heard: undefined,
  // locked is set while the server wants a token.
  locked: undefined,
  // record is the server's account of one finding, and closed its list of those that have cleared.
  record: undefined,
  closed: undefined,
  paste: {text: '', busy: false, error: '', report: undefined},
  // shownId stays on screen while the address names no finding, even if a worse one opens.
  shownId: '',
  // limits and queries belong to long lists, by the list's name.
  limits: new Map(),
  queries: new Map(),
  copied: undefined,
};

export const changes = new EventTarget();
export const redraw = () => changes.dispatchEvent(new Event('change'));

export const isLive = () => state.status?.mode === 'live';

export function views() {
  if (saved) return ['findings'];
  if (state.status?.mode === 'offline') return ['paste'];
  return state.status?.mode === 'files' ? ['findings', 'paste'] : ['findings', 'closed', 'paste'];
}

export const NO_FILTERS = {q: '', severity: '', context: '', namespace: '', stage: ''};

// route reads the address: #/VIEW/ID?FILTERS.
export function route() {
  const [, view, id = '', query] = location.hash.match(/^#\/([a-z]*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  const parameters = new URLSearchParams(query);
  const filters = Object.fromEntries(Object.keys(NO_FILTERS).map((name) => [name, parameters.get(name) ?? '']));
  return {view: views().includes(view) ? view : views()[0], id: /^[\w-]+$/.test(id) ? id : '', ...filters};
}

// link is the present address with some parts changed.
export function link(changed) {
  const {view, id, ...filters} = {...route(), ...changed};
  const query = new URLSearchParams(Object.entries(filters).filter(([, setting]) => setting)).toString();
  return `#/${view}${id && `/${id}`}${query && `?${query}`}`;
}

// go changes the address without adding a step for the Back button.
export function go(changed) {
  history.replaceState(null, '', link(changed));
  redraw();
}

// A browser may refuse storage, to a file or in a private window. The page then forgets on reload.
export function recall(storage, name) {
  try {
    return window[storage].getItem(`whystuck.${name}`) ?? '';
  } catch {
    return '';
  }
}

export function remember(storage, name, value) {
  try {
    window[storage].setItem(`whystuck.${name}`, value);
  } catch {}
}
