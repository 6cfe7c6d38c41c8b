import {h, percent, section} from './dom.js';
import {refText} from './words.js';

// The bars of one resource share a scale, which reaches to the end of the longest request.
function capacityBar(c, scale) {
  const part = (name, from, length) => length > 0 && h(`i.${name}`, {style: {left: percent(from, scale), width: percent(length, scale)}});
  const fitting = Math.min(c.free.value, c.requested.value);
  return h('.bar', {'aria-hidden': 'true'},
    part('bar-used', 0, c.used.value),
    part('bar-fits', c.used.value, fitting),
    part('bar-short', c.used.value + fitting, c.requested.value - fitting),
    h('i.bar-limit', {style: {left: percent(c.total.value, scale)}}));
}

function resourceBars(resource, entries) {
  const scale = Math.max(...entries.map((c) => Math.max(c.total.value, c.used.value + c.requested.value)));
  return [
    h('h4', `${resource}: `, h('span.kind', `it requests ${entries[0].requested.text}`)),
    entries.map((c) => h('.measure',
      h('span.measure-of', {title: refText(c.of)}, c.of.kind === 'Node' ? c.of.name : `quota ${c.of.name}`),
      capacityBar(c, scale),
      h('span.muted', `${c.free.text} free of ${c.total.text}`),
      h('b.measure-short', `short by ${c.short.text}`))),
  ];
}

export function capacityBars(finding) {
  if (!finding.capacity?.length) return null;
  const legend = [['bar-used', 'in use'], ['bar-fits', 'requested and free'], ['bar-short', 'requested and not free'], ['bar-limit', finding.capacity[0].of.kind === 'Node' ? 'allocatable' : 'quota']];
  return section('capacity', 'Requested against free', h('span.legend', {'aria-hidden': 'true'}, legend.map(([name, text]) => h('span', h(`i.${name}`), text))),
    h('.measures', [...Map.groupBy(finding.capacity, (c) => c.resource)].map(([resource, entries]) => resourceBars(resource, entries))));
}
