// The two views that have a list beside a finding: a report, and what has closed.

import {h} from './dom.js';
import {ageOf, backLink, findingView} from './finding.js';
import {filterBar, filtered, findingRows} from './list.js';
import {go, isLive, route, state} from './state.js';
import {asidesOf, notice, quietView, verdictOf} from './verdict.js';
import {SEVERITIES, count, elapsed, number, sentence} from './words.js';

// choose settles which finding is on screen: the one in the address, else the one that was, else the first.
function choose(matching) {
  state.shownId = route().id || (matching.find((f) => f.id === state.shownId) ?? matching[0])?.id || '';
  return state.shownId;
}

function detailOf(id, report) {
  if (!id) return notice('plain', 'No finding matches the filters.');
  const remembered = isLive() && route().view !== 'paste';
  const record = remembered && state.record?.id === id ? state.record : undefined;
  const open = report?.findings.find((f) => f.id === id);
  if (open || record?.finding) return findingView(open ?? record.finding, {record, open: Boolean(open) || !record.closed});
  if (remembered && !record) return h('p.loading.muted', 'Loading…');
  if (record && record.error.status !== 404) return notice('unsure', 'That finding could not be read.', h('p.muted', sentence(record.error.message)), backLink());
  return notice('plain', 'There is no such finding.', h('p.muted', remembered ? 'If it has closed, that was longer ago than the history reaches.' : 'The link may be from another report.'), backLink());
}

function panes(list, id, report) {
  // A finding that someone works on stays when it closes, so that another's commands never slip under the pointer.
  const onclick = () => {
    if (id && !route().id) go({id});
  };
  return h('.panes', {class: route().id && 'chosen'},
    h('.list-pane', list),
    h('.detail-pane', {key: `detail ${id}`, id: 'detail', tabindex: -1, onclick}, detailOf(id, report)));
}

// Beside a FEW findings, there is room to show what is waiting and unchecked.
const FEW = 4;

const bySeverity = (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);

export function reportView(report, doubt) {
  const {findings} = report;
  const ranked = filtered(findings);
  const id = choose(ranked);
  if (findings.length === 0 && !id) return quietView(report, doubt);
  const matching = ranked.toSorted(bySeverity);
  // The report's first finding is the most likely root cause, which need not be the most severe.
  const describe = (f) => ({aside: ageOf(f), tag: f === findings[0] && f !== matching[0] && 'start here'});
  return panes([
    h('.list-head',
      h('h2.headline', verdictOf(report, doubt).text),
      report.inconclusive && findings.length > 0 && h('p.incomplete', 'There may be more: part of the evidence could not be read.'),
      (findings.length > 1 || matching.length < findings.length) && filterBar(findings)),
    findingRows(findings, matching, id, describe),
    h('.asides', asidesOf(report).map((a) => h(`details.${a.name}`, {open: findings.length <= FEW || a.name === 'drain'}, h('summary', a.title, h('span.tally', number(a.size))), a.body))),
  ], id, report);
}

export function closedView() {
  const {findings, error} = state.closed ?? {};
  if (!findings) return error ? notice('unsure', 'The history could not be read.', h('p.muted', sentence(error.message))) : h('p.loading.muted', 'Loading…');
  const newestFirst = findings.filter((f) => f.closed).sort((a, b) => new Date(b.closed) - new Date(a.closed));
  const turns = Map.groupBy(newestFirst, (f) => f.id);
  const latest = [...turns.values()].map(([f]) => f);
  const matching = filtered(latest);
  const id = choose(matching);
  if (latest.length === 0 && !id) return notice('plain', 'No finding has closed lately.');
  const reopened = new Set(state.report?.findings.map((f) => f.id));
  const describe = (f) => ({aside: `${elapsed(f.closed)} ago`, tag: reopened.has(f.id) ? 'open again' : turns.get(f.id).length > 1 && `${turns.get(f.id).length} times`});
  return panes([
    h('.list-head', h('h2.headline', `${count(latest.length, 'finding')} closed lately.`), filterBar(latest)),
    findingRows(latest, matching, id, describe),
  ], id, state.report);
}
