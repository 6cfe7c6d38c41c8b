import {recall, redraw, remember, state} from './state.js';

// ANSWER_MS is how long the server may take over a question that it has the answer to.
const ANSWER_MS = 20_000;

let token = recall('sessionStorage', 'token');

export function setToken(value) {
  token = value;
  remember('sessionStorage', 'token', value);
}

// request throws an Error that is fit to show. It has a `status` if the server answered.
export async function request(path, options) {
  const sent = token;
  const headers = sent ? {Authorization: `Bearer ${sent}`} : {};
  const response = await fetch(`api/v1/${path}`, {cache: 'no-store', headers, ...options}).catch(() => {
    throw new Error('The server does not answer.');
  });
  if (response.ok) return response;
  if (response.status === 401 && sent === token && !state.locked) {
    state.locked = {refused: sent !== '', typed: ''};
    redraw();
  }
  const body = await response.json().catch(() => undefined);
  throw Object.assign(new Error(body?.error ?? `The server answered ${response.status}.`), {status: response.status});
}

export async function get(path) {
  return (await request(path, {signal: AbortSignal.timeout(ANSWER_MS)})).json();
}

// listen calls `hear` with each server-sent event until the stream ends. EventSource would do, but it cannot send a token.
export async function listen(path, signal, hear) {
  const reader = (await request(path, {signal})).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (;;) {
    const {done, value} = await reader.read().catch(() => ({done: true}));
    if (done) return;
    const blocks = (rest + value).split(/\r?\n\r?\n/);
    rest = blocks.pop();
    for (const block of blocks) {
      const lines = block.split(/\r?\n/);
      const field = (name) => lines.filter((line) => line.startsWith(`${name}:`)).map((line) => line.slice(name.length + 1).trim()).join('\n');
      if (field('data')) hear(field('event'), JSON.parse(field('data')));
    }
  }
}
