import {capacityBars} from './capacity.js';
import {copyButton, nameList} from './controls.js';
import {h, section} from './dom.js';
import {bestFix, fixList, nextSteps} from './fixes.js';
import {nodeGrid} from './grid.js';
import {loopFigure, timeline} from './loop.js';
import {stageTrack} from './stages.js';
import {NO_FILTERS, link, route, state} from './state.js';
import {isPresent} from './verdict.js';
import {between, count, elapsed, moment, refName, refText, sentence, severityMark} from './words.js';

const CONFIDENCES = {confirmed: 'The evidence shows it', likely: 'Part of it is inferred', possible: 'The evidence allows other causes'};

export const ageOf = (finding) => (isPresent() && finding.since ? elapsed(finding.since) : finding.age);

function factList(finding, closed) {
  const {culprit, subject, location: place} = finding;
  const age = closed ? finding.since && between(finding.since, closed) : ageOf(finding);
  return h('ul.facts',
    h('li.severity', severityMark(finding.severity), finding.severity),
    finding.context && h('li.context', `context ${finding.context}`),
    h('li.cause', finding.cause),
    h('li', {class: finding.confidence !== 'confirmed' && 'doubt', title: CONFIDENCES[finding.confidence]}, finding.confidence),
    age && h('li', {title: finding.since && `since ${finding.since}`}, `${closed ? 'was stuck' : 'stuck'} ${age}`),
    finding.pods?.length > 0 && h('li', count(finding.pods.length, 'pod')),
    culprit && refText(culprit) !== refText(subject) && h('li', `culprit: ${refText(culprit)}`),
    place && h('li', place.template ? `${place.template} (${place.file}:${place.line})` : `${place.file}:${place.line}`));
}

// sourceOf makes a place in the pasted text a way to that line.
function sourceOf({source}) {
  const line = Number(route().view === 'paste' && source.match(/^stdin:(\d+)$/)?.[1]);
  const onclick = () => {
    const box = document.getElementById('pasted');
    const lines = box.value.split('\n');
    const end = lines.slice(0, line).join('\n').length;
    box.focus();
    box.setSelectionRange(end - (lines[line - 1]?.length ?? 0), end);
    box.scrollTo(0, (line - 2) * parseFloat(getComputedStyle(box).lineHeight));
  };
  return line ? h('button.more', {type: 'button', onclick}, `line ${line}`) : source;
}

function evidenceList({evidence}) {
  return evidence?.length > 0 && section('evidence', 'Evidence', null, h('dl', evidence.map((e) => h('div', h('dt', sourceOf(e)), h('dd', e.text)))));
}

function affectedList({id, pods, affected, subject}) {
  const others = affected?.some((ref) => refText(ref) !== refText(subject));
  const onlyItself = subject.kind === 'Pod' && pods?.length === 1 && pods[0] === refName(subject);
  return (others || (pods?.length > 0 && !onlyItself)) && section('affected', 'Held up', null, h('dl',
    others && h('div', h('dt', count(affected.length, 'workload')), h('dd', nameList(`affected ${id}`, affected.map(refText), 8))),
    pods?.length > 0 && h('div', h('dt', count(pods.length, 'pod')), h('dd', nameList(`pods ${id}`, pods, 8)))));
}

function historyList(id, record) {
  if (record?.error) return section('history', 'History', null, h('p.muted', `It could not be read. ${sentence(record.error.message)}`));
  return record?.timeline?.length > 0 && section('history', 'History', 'newest first',
    timeline(`history ${id}`, record.timeline.map((e) => ({when: moment(e.time), kind: e.kind, text: [h('span.tag.quiet', e.kind), ' ', e.text]}))));
}

// A finding also closes when another takes its place, so the note does not say that anything is fixed.
function closedNote({closed, timeline: moments}) {
  const ending = moments?.findLast((m) => m.kind === 'closed')?.text;
  return h('p.cleared', h('b', `Closed ${elapsed(closed)} ago.`), ' ', sentence(ending), ' This is how it last looked.');
}

export const backLink = () => h('a.back', {href: link({id: ''})}, '← Back to the list');

// findingView shows one finding. `record` is the server's history of it, and `open` is false if it has left the report.
export function findingView(finding, {record, open}) {
  const address = new URL(link({...NO_FILTERS, view: 'findings', id: finding.id}), location.href).href;
  const pasted = route().view === 'paste';
  return h('article.finding', {key: finding.id, class: open ? finding.severity : 'over'},
    backLink(),
    !open && closedNote(record),
    h('.finding-head',
      h('h2', h('span.kind', finding.subject.kind), ' ', refName(finding.subject)),
      !pasted && copyButton(address, 'a link to this finding', 'Copy link')),
    factList(finding, !open && record.closed),
    h('p.summary', finding.summary),
    finding.detail && h('p.reasoning', finding.detail),
    (finding.loop || finding.nodes || finding.capacity) && bestFix(finding),
    stageTrack(finding, !pasted && state.report?.mode === 'check'),
    loopFigure(finding),
    capacityBars(finding),
    nodeGrid(finding),
    fixList(finding),
    nextSteps(finding),
    evidenceList(finding),
    affectedList(finding),
    historyList(finding.id, record));
}
