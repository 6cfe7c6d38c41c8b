// What surrounds the views: the bar at the top, the prompt for a token, and the keys at the bottom.

import {setToken} from './api.js';
import {h} from './dom.js';
import {reconnect} from './live.js';
import {pasteView} from './paste.js';
import {closedView, reportView} from './report.js';
import {isLive, recall, redraw, remember, route, saved, state, views} from './state.js';
import {doubtBanner, doubtOf, notice} from './verdict.js';
import {count, moment, number, sentence} from './words.js';

const TABS = {findings: 'Findings', closed: 'Closed', paste: 'Paste'};
const THEMES = ['auto', 'light', 'dark'];

export function applyTheme(theme = recall('localStorage', 'theme')) {
  document.documentElement.dataset.theme = THEMES.includes(theme) ? theme : 'auto';
}

function themeButton() {
  const {theme} = document.documentElement.dataset;
  const onclick = () => {
    const next = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length];
    remember('localStorage', 'theme', next);
    applyTheme(next);
    redraw();
  };
  return h('button.theme', {type: 'button', 'aria-label': `Theme: ${theme}`, title: 'Change the theme', onclick}, h('i', {'aria-hidden': 'true'}), theme);
}

function sourceLabel() {
  const {status, report} = state;
  const asOf = report?.now && [', as of ', moment(report.now, true)];
  if (saved) return h('span.source', report.mode === 'check' ? 'Prediction' : 'Saved report', asOf);
  if (state.locked || !status) return null;
  if (!isLive()) return h('span.source', status.mode === 'files' ? ['From files', asOf] : 'No cluster');
  const namespaces = status.namespaces?.filter(Boolean) ?? [];
  const scope = namespaces.length > 3 ? count(namespaces.length, 'namespace') : namespaces.join(', ') || 'all namespaces';
  const doubt = doubtOf();
  return [
    h('span.source', {title: namespaces.join(', ')}, status.context && [h('b', status.context), ' · '], scope),
    h('span.pulse', {class: doubt ? !doubt.starting && 'off' : 'on'}, doubt?.word ?? 'Live'),
  ];
}

function topBar() {
  const open = state.report?.findings.length;
  return h('header.top',
    h('h1', 'whystuck'),
    !state.locked && state.status && views().length > 1 && h('nav.tabs', {'aria-label': 'Views'}, views().map((view) =>
      h('a', {href: `#/${view}`, 'aria-current': view === route().view && 'page'}, TABS[view], view === 'findings' && open > 0 && h('span.tally', number(open))))),
    h('.top-end', sourceLabel(), themeButton()));
}

function tokenPrompt() {
  const {locked} = state;
  const onsubmit = (event) => {
    event.preventDefault();
    // A header cannot hold other characters, so the server's token has none.
    if (/^[ -~]+$/.test(locked.typed.trim())) {
      setToken(locked.typed.trim());
      Object.assign(state, {locked: undefined, lost: '', status: undefined, report: undefined});
      reconnect();
    } else {
      locked.refused = true;
    }
    redraw();
  };
  return h('form.token', {onsubmit},
    h('h2', h('label', {for: 'token'}, 'This server needs its token')),
    h('p.muted', 'Ask whoever runs it. It is kept until you close this tab.'),
    h('input', {id: 'token', type: 'password', autocomplete: 'current-password', required: true, value: locked.typed, oninput: (event) => (locked.typed = event.target.value)}),
    h('button.primary', {type: 'submit'}, 'Open'),
    locked.refused && h('p.error', {role: 'alert'}, 'That is not the token.'));
}

function mainView() {
  if (state.locked) return tokenPrompt();
  const {view} = route();
  if (view === 'paste') return pasteView();
  if (view === 'closed' && state.status) return closedView();
  const doubt = doubtOf();
  if (state.report) return reportView(state.report, doubt);
  if (!doubt.starting) return notice('unsure', 'Cannot tell: nothing has been read yet.');
  return notice('plain', state.status ? 'Reading the cluster…' : 'Connecting…', h('p.muted', sentence(doubt.why)));
}

const HINTS = [[['j', 'k'], 'next, previous'], [['Enter'], 'to the finding'], [['Esc'], 'to the list'], [['/'], 'filter']];

export function wholePage() {
  const unsaved = state.status?.historyError;
  const main = h('main', {class: doubtOf() && isLive() && route().view !== 'paste' && 'outdated'}, mainView());
  return h('', topBar(), !state.locked && doubtBanner(), unsaved && h('p.unsaved.incomplete', `The server cannot save its history: ${unsaved}`), main,
    main.querySelector('.row') && h('footer.hints', HINTS.map(([names, does]) => h('span', names.map((name) => h('kbd', name)), ` ${does}`))));
}

// pageTitle lets a tab in the background tell how things stand.
export function pageTitle() {
  const open = state.report?.findings.length;
  const trouble = state.locked ? 'Locked' : doubtOf()?.word ?? (state.report?.inconclusive && 'Inconclusive');
  return [trouble, open > 0 && count(open, 'finding'), state.status?.context, 'whystuck'].filter(Boolean).join(' · ');
}
