import {codeBlock} from './controls.js';
import {h, section} from './dom.js';

const RISKS = {safe: ['quiet', 'safe'], restarts: ['quiet', 'restarts pods'], destructive: ['danger', 'destructive']};

// fixTags gives the tags that matter most, or `all`.
function fixTags(fix, all) {
  const [tone, risk] = fix.weakens ? ['danger', 'removes a safeguard'] : RISKS[fix.risk] ?? ['quiet', fix.risk];
  return h('span.tags',
    fix.verified ? h('span.tag.good', '✓ verified by simulation') : all && h('span.tag.quiet', 'not verified'),
    risk && (all || tone === 'danger') && h('span.tag', {class: tone}, risk));
}

function fixItem(fix, i) {
  return h('li.fix', {key: fix.summary},
    h('.fix-head', h('p.fix-summary', fix.summary), fixTags(fix, true)),
    fix.outcome && h('p.outcome', {class: fix.verified ? 'verified' : 'muted'}, fix.outcome),
    fix.simulated && h('p.note', fix.simulated),
    fix.commands?.length > 0 && codeBlock(fix.commands, `the commands of fix ${i + 1}`),
    fix.note && h('p.note', fix.note),
    fix.manifest && h('details',
      h('summary', fix.actions?.includes('AddNode') ? 'What the node has to be like' : 'YAML to merge into the source'),
      codeBlock([fix.manifest], `the YAML of fix ${i + 1}`)));
}

// bestFix is a way past the figures that stand above the fixes.
export function bestFix({fixes}) {
  const onclick = () => {
    const list = document.querySelector('.fixes');
    list.scrollIntoView();
    list.focus();
  };
  return fixes?.length > 0 && h('button.best-fix', {type: 'button', onclick}, h('b', 'Fix ↓'), h('span', fixes[0].summary, ' ', fixTags(fixes[0], false)));
}

export function fixList({fixes}) {
  return fixes?.length > 0 && section('fixes', 'Fixes', fixes.length > 1 && 'the best first', h('ol', fixes.map(fixItem)));
}

export function nextSteps({next}) {
  return next?.length > 0 && section('next', 'To confirm, run', null, next.map((command, i) => codeBlock([command], `command ${i + 1}`)));
}
