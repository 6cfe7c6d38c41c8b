import {h} from './dom.js';

export const STAGES = [
  {stage: 'admission', name: 'Admission', about: 'the pod is created'},
  {stage: 'scheduling', name: 'Scheduling', about: 'a node is chosen'},
  {stage: 'startup', name: 'Startup', about: 'volumes and network'},
  {stage: 'container', name: 'Container', about: 'image and process'},
  {stage: 'disruption', name: 'Disruption', about: 'eviction and deletion'},
];

export function stageTrack(finding, predicted) {
  const at = STAGES.findIndex(({stage}) => stage === finding.stage);
  if (at < 0) return h('p.stages-unknown.muted', 'The evidence does not show at which stage it stopped.');
  // A pod can be removed at any stage, and a prediction may not have tested the earlier ones.
  const passedEarlier = finding.stage !== 'disruption' && !predicted;
  const stop = predicted ? 'would stop here' : finding.loop ? 'loops here' : 'stopped here';
  return h('ol.stages', {'aria-label': 'The pod’s way'}, STAGES.map(({name, about}, i) => {
    const passed = i < at && passedEarlier;
    return h('li.stage', {class: i === at ? 'stopped' : passed ? 'passed' : i < at && 'earlier', 'aria-current': i === at && 'step'},
      h('span.stage-dot', {'aria-hidden': 'true'}, i === at ? '✕' : passed && '✓'),
      h('b', name),
      h('span.stage-about', i === at ? stop : about),
      passed && h('span.unseen', ', passed'));
  }));
}
