import {limited} from './controls.js';
import {h} from './dom.js';
import {STAGES} from './stages.js';
import {NO_FILTERS, go, link, route} from './state.js';
import {SEVERITIES, capital, number, refText, severityMark} from './words.js';

// A finding about a node or a webhook belongs to the namespaces that it holds up.
const namespacesOf = (f) => [f.subject, ...(f.affected ?? [])].map((ref) => ref.namespace).filter(Boolean);

function matches(f, {q, severity, context, namespace, stage}) {
  if (context && f.context !== context) return false;
  if (severity && !severity.split(',').includes(f.severity)) return false;
  if ((namespace && !namespacesOf(f).includes(namespace)) || (stage && f.stage !== stage)) return false;
  if (!q) return true;
  const refs = [f.subject, f.culprit, ...(f.affected ?? [])].filter(Boolean).map(refText);
  const text = [f.id, f.context, f.cause, f.summary, f.detail, refs, f.pods].flat().join(' ').toLowerCase();
  return q.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

export function filtered(findings, filters = route()) {
  return findings.filter((f) => matches(f, filters));
}

function chooser(name, all, choices) {
  const chosen = route()[name];
  const options = [...new Set([...choices, chosen])].filter(Boolean);
  return (chosen || options.length > 1) && h('select', {key: name, name, 'aria-label': capital(name), value: chosen, onchange: (event) => go({[name]: event.target.value, id: ''})},
    h('option', {value: ''}, all), options.map((option) => h('option', {key: option, value: option}, option)));
}

function severityToggles(findings) {
  const chosen = route().severity.split(',');
  const others = filtered(findings, {...route(), severity: ''});
  return h('.toggles', {role: 'group', 'aria-label': 'Severity'}, SEVERITIES.map((severity) => {
    const onclick = () => go({id: '', severity: SEVERITIES.filter((s) => chosen.includes(s) !== (s === severity)).join(',')});
    return h('button', {type: 'button', name: severity, 'aria-pressed': String(chosen.includes(severity)), onclick},
      severityMark(severity), h('b', number(others.filter((f) => f.severity === severity).length)), ` ${severity}`);
  }));
}

export function filterBar(findings) {
  const stages = STAGES.map(({stage}) => stage).filter((stage) => findings.some((f) => f.stage === stage));
  return h('.filters', {role: 'search'},
    severityToggles(findings),
    h('input', {id: 'search', type: 'search', placeholder: 'Filter by name, cause or text', 'aria-label': 'Filter findings', value: route().q, oninput: (event) => go({q: event.target.value, id: ''})}),
    h('.choosers',
      chooser('context', 'All contexts', findings.map((f) => f.context).sort()),
      chooser('namespace', 'All namespaces', findings.flatMap(namespacesOf).sort()),
      chooser('stage', 'All stages', stages)));
}

// Only one row is a stop for Tab, so that the finding is one key away. The arrow keys reach the others.
function findingRow(f, {current, tabStop, aside, tag}) {
  return h('a.row', {key: f.id, href: link({id: f.id}), 'data-id': f.id, 'aria-current': current && 'true', tabindex: tabStop ? 0 : -1},
    severityMark(f.severity),
    h('span.row-name', {title: refText(f.subject)},
      h('span.unseen', `${f.severity} `), h('b', f.subject.name), ' ', h('span.kind', f.subject.kind, f.subject.namespace && ` in ${f.subject.namespace}`)),
    h('span.row-aside', aside),
    f.context && h('span.row-context', f.context),
    h('span.row-cause', h('span.cause', f.cause), f.confidence && f.confidence !== 'confirmed' && h('span.tag.quiet', f.confidence), tag && h('span.tag.accent', tag)),
    h('span.row-summary', f.summary));
}

// findingRows lists those of `all` that are `matching`. `describe` gives a row's aside and tag.
export function findingRows(all, matching, currentId, describe) {
  const [shown, more] = limited(`rows ${route().view}`, matching, 100);
  const tabStop = shown.find((f) => f.id === currentId) ?? shown[0];
  const hidden = all.length - matching.length;
  return h('nav.rows', {'aria-label': 'Findings'},
    shown.map((f) => findingRow(f, {current: f.id === currentId, tabStop: f === tabStop, ...describe(f)})),
    more,
    hidden > 0 && h('p.hidden-count.muted', `The filters hide ${number(hidden)} of ${number(all.length)}. `, h('a', {href: link(NO_FILTERS)}, 'Clear them')));
}
