import {request} from './api.js';
import {announce, h} from './dom.js';
import {reportView} from './report.js';
import {NO_FILTERS, go, redraw, route, state} from './state.js';
import {verdictOf} from './verdict.js';
import {capital} from './words.js';

async function diagnose(event) {
  event.preventDefault();
  const {paste} = state;
  if (paste.busy || !paste.text.trim()) return;
  const {text} = paste;
  Object.assign(paste, {busy: true, error: '', report: undefined});
  redraw();
  try {
    paste.report = await (await request('diagnose', {method: 'POST', body: text})).json();
    paste.diagnosed = text;
    announce(verdictOf(paste.report).text);
  } catch (error) {
    paste.error = capital(error.message.replace(/^stdin: /, ''));
  }
  paste.busy = false;
  go(route().view === 'paste' ? {...NO_FILTERS, id: ''} : {});
}

export function pasteView() {
  const {paste} = state;
  const oninput = (event) => {
    paste.text = event.target.value;
    redraw();
  };
  const onkeydown = (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) diagnose(event);
  };
  return [
    h('form.paste', {class: paste.report && 'answered', onsubmit: diagnose},
      h('.paste-about',
        h('h2', h('label', {for: 'pasted'}, 'Paste what you have')),
        h('p.muted', 'The output of kubectl describe or get, events, logs, YAML or JSON, in any mix. It goes to this server and no further, and is diagnosed on its own, without a cluster.')),
      h('textarea', {id: 'pasted', spellcheck: 'false', autocapitalize: 'off', wrap: 'off', placeholder: '$ kubectl describe pod …', value: paste.text, oninput, onkeydown}),
      h('.paste-actions',
        h('button.primary', {type: 'submit', 'aria-disabled': String(paste.busy || !paste.text.trim())}, paste.busy ? 'Diagnosing…' : 'Diagnose'),
        paste.report && paste.diagnosed !== paste.text ? h('span.incomplete', 'The text has changed since.') : h('span.muted', h('kbd', 'Ctrl'), ' ', h('kbd', 'Enter'))),
      paste.error && h('p.error', {role: 'alert'}, paste.error)),
    paste.report && reportView(paste.report),
  ];
}
