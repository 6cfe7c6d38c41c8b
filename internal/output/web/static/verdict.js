// What the page says of a report as a whole. Only `verdictOf` may say that all is well.

import {limited} from './controls.js';
import {h, section} from './dom.js';
import {isLive, route, saved, state} from './state.js';
import {between, count, elapsed, inContext, moment, refText, sentence} from './words.js';

// ASLEEP_MS is longer than even a hidden tab goes without news, unless its timers were stopped.
const ASLEEP_MS = 120_000;

// doubtOf says why the server's report may not be the present, or nothing.
export function doubtOf() {
  const {status, lost, heard} = state;
  if (saved) return undefined;
  if (lost) return {word: 'Disconnected', why: lost, since: heard};
  if (isLive() && Date.now() - heard > ASLEEP_MS) return {word: 'Disconnected', why: 'This tab has been asleep.', since: heard};
  if (status?.stale) return {word: 'Stale', why: status.why ?? '', since: status.staleSince};
  if (!status?.ready) return {word: 'Starting', why: status?.why ?? '', starting: true};
  return undefined;
}

// isPresent is true if the view shows a cluster as it is now, so that times may go by the clock.
export const isPresent = () => isLive() && route().view !== 'paste' && !doubtOf();

export function doubtBanner() {
  const doubt = doubtOf();
  if (!doubt || doubt.starting) return null;
  const outdated = isLive() && state.report;
  return h('.banner', {role: 'alert'},
    h('b', doubt.word),
    h('span.banner-why', sentence(doubt.why), outdated && ' What is shown may be out of date.', state.lost && ' Trying again.'),
    doubt.since && h('span', 'since ', moment(doubt.since), h('span', {'aria-hidden': 'true'}, ` (${elapsed(doubt.since)})`)));
}

// verdictOf gives a report's headline, and its tone: good, plain, or unsure.
export function verdictOf(report, doubt) {
  const {checked, findings, unchecked, waiting, rollouts, drain} = report;
  const among = count(checked.pods, 'pod') + (checked.workloads ? ` and ${count(checked.workloads, 'workload')}` : '');
  const empty = !checked.pods && !checked.workloads;
  const partial = unchecked.some((u) => report.mode === 'check' || u.why !== 'not in the input');
  const unfinished = rollouts?.some((r) => !r.done) || (drain && (!drain.finishes || drain.pods?.some((m) => m.fate !== 'moves')));
  const said = (tone, text) => ({tone, text: saved?.verdict ?? text});
  if (findings.length) return said('plain', count(findings.length, 'finding') + (empty ? '.' : ` among ${among}.`));
  if (doubt) return said('unsure', 'Cannot tell: this view is not current.');
  if (report.inconclusive) return said('unsure', 'Cannot tell: not everything could be checked.');
  if (partial) return said('plain', `Nothing is stuck in what could be read: ${among}.`);
  if (waiting?.length) return said('plain', `Nothing is stuck yet among ${among}.`);
  return said(unfinished || (empty && !report.mode) ? 'plain' : 'good', `Nothing is stuck among ${among}.`);
}

export function notice(tone, text, ...more) {
  return h('.notice', {class: tone}, h('span.notice-sign', {'aria-hidden': 'true'}, {good: '✓', unsure: '?'}[tone] ?? '–'), h('h2', text), more);
}

function pairs(name, items, toPair) {
  const [shown, more] = limited(name, items, 20);
  return [h('dl.pairs', shown.map(toPair).map(([term, text]) => h('div', h('dt', term), h('dd', text)))), more];
}

const FATES = {
  moves: (m) => `moves to ${m.to}`,
  pending: () => 'is evicted, and its replacement gets no node',
  lost: () => 'is evicted, and not replaced',
  stays: (m) => `stays: ${m.why}`,
};

// asidesOf gives the parts of a report that are not findings, each as {name, title, size, body}.
export function asidesOf(report) {
  const remaining = (w) => (isPresent() && w.until ? between(Date.now(), w.until) : w.remaining);
  const timeNote = saved ? saved.note : report === state.paste.report && 'This holds as of the newest time in the text. It may be stuck by now.';
  const aside = (name, title, items, toPair, note) => items?.length > 0 && {name, title, size: items.length, body: [pairs(`${name} ${route().view}`, items, toPair), note && h('p.muted', note)]};
  return [
    aside('rollouts', 'Rollouts', report.rollouts, (r) => [refText(r.subject), r.done ? 'done' : `not done: ${r.status}`]),
    aside('drain', 'Where the pods would go', report.drain?.pods, (m) => [m.pod, FATES[m.fate]?.(m) ?? m.fate]),
    aside('waiting', 'Not stuck yet', report.waiting, (w) => [inContext(w, refText(w.subject)), `${w.reason}; it will count as stuck in ${remaining(w)}`], timeNote),
    aside('unchecked', 'Not checked', report.unchecked, (u) => [inContext(u, u.what), u.why]),
  ].filter(Boolean);
}

// quietView stands for the list and the finding when a report has no findings.
export function quietView(report, doubt) {
  const {tone, text} = verdictOf(report, doubt);
  return h('.quiet-view', notice(tone, text), asidesOf(report).map((a) => section(a.name, a.title, null, a.body)));
}
