import {limited} from './controls.js';
import {h, percent, section} from './dom.js';
import {capital, count, duration, moment, secondsIn} from './words.js';

const when = (m) => (m.at ? moment(m.at) : m.age ? `${m.age} ago` : 'undated');

// rhythm puts the moments on an axis of time, if all have a date or all an age.
function rhythm(moments) {
  const dated = moments.every((m) => m.at);
  if (!dated && !moments.every((m) => m.age)) return null;
  const seconds = moments.map((m) => (dated ? new Date(m.at) / 1000 : -secondsIn(m.age)));
  const [first, last] = [Math.min(...seconds), Math.max(...seconds)];
  return last > first && h('.rhythm', {'aria-hidden': 'true'},
    h('.axis', moments.map((m, i) => h('i', {title: m.text, style: {left: percent(seconds[i] - first, last - first)}}))),
    h('.axis-ends', h('span', when(moments[seconds.indexOf(first)])), h('span', when(moments[seconds.indexOf(last)]))));
}

// timeline lists entries of {when, kind, text}, which come oldest first, from the newest.
export function timeline(name, entries) {
  const [shown, more] = limited(name, entries.toReversed(), 6);
  return [h('ol.timeline', shown.map((e) => h('li', {class: e.kind}, h('span.timeline-when', e.when), h('span.timeline-text', e.text)))), more];
}

export function loopFigure({id, loop}) {
  if (!loop) return null;
  const period = loop.periodSeconds ? `, about every ${duration(loop.periodSeconds)}` : '';
  return section('loop', 'The loop', count(loop.count, 'time') + period,
    h('ol.cycle', loop.steps.map((step) => h('li', {class: step.break && 'breaks'},
      h('span', h('b', capital(step.actor)), ` ${step.does}`),
      step.break && h('span.tag.accent', 'break it here')))),
    loop.timeline?.length > 0 && [rhythm(loop.timeline), timeline(`loop ${id}`, loop.timeline.map((m) => ({when: when(m), text: capital(m.text)})))]);
}
