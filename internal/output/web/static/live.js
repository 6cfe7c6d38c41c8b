// Keeps the state in step with the server. The stream only says when to fetch, because the order of the
// findings, and what is waiting or unchecked, come with the whole report.

import {get, listen} from './api.js';
import {announce} from './dom.js';
import {changes, isLive, redraw, route, state} from './state.js';
import {refText} from './words.js';

// A stream that is silent for SILENCE_MS has missed two heartbeats.
const SILENCE_MS = 35_000;
const RETRY_MS = 2_000;
const HIDDEN_POLL_MS = 30_000;
const BETWEEN_FETCHES_MS = 500;

const alarm = new EventTarget();

// reconnect drops the stream, or ends the wait for the next attempt.
export const reconnect = () => alarm.dispatchEvent(new Event('ring'));

function pause(ms) {
  const over = new AbortController();
  return new Promise((resolve) => {
    if (ms !== undefined) setTimeout(resolve, ms);
    alarm.addEventListener('ring', resolve, {signal: over.signal});
  }).finally(() => over.abort());
}

// The status is read first, so that an old report is never shown under a newer word that the view is current.
async function refresh() {
  const status = await get('status');
  const report = status.ready && status.mode !== 'offline' ? await get('findings') : undefined;
  Object.assign(state, {status, report, lost: '', heard: Date.now()});
  redraw();
  fetchForView(true);
}

// follow returns when the stream is dropped on purpose, and throws when it is lost.
async function follow() {
  const connection = new AbortController();
  const {signal} = connection;
  let failure = new Error('The connection to the server has ended.');
  const stop = (error) => {
    failure = error;
    connection.abort();
  };
  alarm.addEventListener('ring', () => stop(undefined), {signal});

  let watchdog;
  const expectMore = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(stop, SILENCE_MS, new Error('The server has gone silent.'));
  };

  let behind = false;
  let fetching;
  const catchUp = async () => {
    while (behind && !signal.aborted) {
      behind = false;
      await refresh().catch(stop);
      await pause(BETWEEN_FETCHES_MS);
    }
    fetching = undefined;
  };

  expectMore();
  try {
    await listen('stream', signal, (event, data) => {
      expectMore();
      if (event === 'opened' || event === 'closed') announce(`${refText(data.subject)}: ${data.cause} ${event}`);
      if (event === 'status' && JSON.stringify(data) === JSON.stringify(state.status)) {
        state.heard = Date.now();
        return;
      }
      behind = true;
      fetching ??= catchUp();
    });
  } catch (error) {
    if (!signal.aborted) failure = error;
  }
  clearTimeout(watchdog);
  connection.abort();
  await fetching;
  if (failure) throw failure;
}

// A hidden tab polls. Browsers allow six connections to a server, so six tabs with streams would shut out a seventh.
export async function stayCurrent() {
  document.addEventListener('visibilitychange', () => {
    reconnect();
    redraw();
  });
  changes.addEventListener('drawn', () => fetchForView(false));
  for (;;) {
    try {
      await refresh();
      await (document.hidden ? pause(HIDDEN_POLL_MS) : follow());
    } catch (error) {
      state.lost = error.message;
      redraw();
      await pause(state.locked ? undefined : RETRY_MS);
    }
  }
}

const asked = {record: {path: '', turn: 0}, closed: {path: '', turn: 0}};

// fetchForView fetches the history that is on screen: if that is another one than before, or `again`.
function fetchForView(again) {
  if (!isLive() || state.locked) return;
  const {view} = route();
  const paths = {record: view !== 'paste' && state.shownId && `findings/${state.shownId}`, closed: view === 'closed' && 'history'};
  for (const [part, path] of Object.entries(paths)) {
    const last = asked[part];
    const due = path && (again || path !== last.path);
    last.path = path;
    if (!due) continue;
    const turn = ++last.turn;
    const id = state.shownId;
    get(path)
      .catch((error) => ({...(state[part]?.id === id && !error.status && state[part]), error}))
      .then((answer) => {
        if (turn !== last.turn) return;
        state[part] = {id, ...answer};
        redraw();
      });
  }
}
