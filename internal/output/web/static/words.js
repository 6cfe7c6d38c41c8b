import {h} from './dom.js';

export const SEVERITIES = ['critical', 'high', 'warning'];

export const number = (n) => n.toLocaleString('en');
export const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? '' : 's'}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => text && capital(text).replace(/[^.?!]$/, '$&.');
export const refName = (ref) => (ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name);
export const inContext = ({context}, text) => (context ? `[${context}] ${text}` : text);
export const refText = (ref) => `${ref.kind} ${refName(ref)}`;

const SECONDS = {y: 31536000, d: 86400, h: 3600, m: 60, s: 1};

// duration gives the two largest units, or only the minutes from ten on: 45s, 3m20s, 19m, 2d10h.
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const [large, small] = whole >= SECONDS.d ? 'dh' : whole >= SECONDS.h ? 'hm' : whole >= SECONDS.m ? 'ms' : 's';
  const rest = small && (large !== 'm' || whole < 600) ? Math.floor((whole % SECONDS[large]) / SECONDS[small]) : 0;
  return `${Math.floor(whole / SECONDS[large])}${large}${rest ? rest + small : ''}`;
}

// secondsIn reads an age as kubectl writes it.
export function secondsIn(age) {
  return [...age.matchAll(/(\d+)([ydhms])/g)].reduce((sum, [, n, unit]) => sum + n * SECONDS[unit], 0);
}

export const between = (from, to) => duration((new Date(to) - new Date(from)) / 1000);
export const elapsed = (time) => between(time, Date.now());

const CLOCK = {hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23'};
const TODAY = new Intl.DateTimeFormat('en', CLOCK);
const OTHER_DAY = new Intl.DateTimeFormat('en', {month: 'short', day: 'numeric', ...CLOCK});
const IN_FULL = new Intl.DateTimeFormat('en', {year: 'numeric', month: 'short', day: 'numeric', timeZoneName: 'short', ...CLOCK});

// moment shows a time in the reader's zone, with UTC on hover.
export function moment(time, inFull) {
  const date = new Date(time);
  const format = inFull ? IN_FULL : date.toDateString() === new Date().toDateString() ? TODAY : OTHER_DAY;
  return h('time', {datetime: date.toISOString(), title: date.toISOString()}, format.format(date));
}

export const severityMark = (severity) => h('span.mark', {class: severity, 'aria-hidden': 'true'});
