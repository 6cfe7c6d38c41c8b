// Nodes × constraints. A row is a group of nodes with the same blockers, so its size does not grow with the cluster's.

import {limited, nameList} from './controls.js';
import {h, percent, section} from './dom.js';
import {redraw, state} from './state.js';
import {count, number} from './words.js';

const CONSTRAINTS = {
  InsufficientResources: 'Resources',
  TooManyPods: 'Pod limit',
  NodeSelectorMismatch: 'Selector',
  UntoleratedTaint: 'Taints',
  NodeUnavailable: 'Node health',
  NodeCordoned: 'Cordon',
  PodAffinityUnsatisfied: 'Affinity',
  PodAntiAffinityConflict: 'Anti-affinity',
  TopologySpreadUnsatisfied: 'Spread',
  HostPortConflict: 'Host port',
  VolumeNodeConflict: 'Volume location',
  VolumeLimitExceeded: 'Volume limit',
  ClaimInUse: 'PVC in use',
  DeviceUnavailable: 'Devices',
};

const nodesIn = (groups) => groups.reduce((sum, group) => sum + group.names.length, 0);

// constraintsOf counts the nodes that each cause blocks. The finding's own cause comes first.
function constraintsOf(finding) {
  const blocked = new Map([[finding.cause, 0]]);
  for (const group of finding.nodes) {
    for (const cause of new Set(group.blockers.map((b) => b.cause))) blocked.set(cause, (blocked.get(cause) ?? 0) + group.names.length);
  }
  return [...blocked].filter(([, nodes]) => nodes > 0).map(([cause, nodes]) => ({cause, nodes, leads: cause === finding.cause}));
}

function constraintHead({cause, nodes, leads}, total) {
  return h('th', {scope: 'col', class: leads && 'leads', title: cause},
    CONSTRAINTS[cause] ?? cause,
    h('small', `blocks ${number(nodes)}`),
    h('.share', h('i', {style: {width: percent(nodes, total)}})));
}

function groupCells(group, constraints) {
  if (group.blockers.length === 0) {
    return h('td', {colspan: Math.max(1, constraints.length), class: group.untested ? 'untested' : 'fits'},
      group.untested ? `No blocker seen. Not tested: ${group.untested}.` : '✓ The pod fits');
  }
  return constraints.map(({cause, leads}) => {
    const blockers = group.blockers.filter((b) => b.cause === cause);
    if (blockers.length === 0) return h('td.clear', h('span', {'aria-hidden': 'true'}, '·'), h('span.unseen', 'no blocker seen'));
    return h('td.blocked', {class: leads && 'leads'}, blockers.map((b) => h('div', b.detail)));
  });
}

export function nodeGrid(finding) {
  if (!finding.nodes?.length) return null;
  const name = `nodes ${finding.id}`;
  const total = nodesIn(finding.nodes);
  const constraints = constraintsOf(finding);
  const query = state.queries.get(name) ?? '';
  const sought = query.trim().toLowerCase();
  const groups = finding.nodes
    .map((group) => ({...group, key: group.names[0], size: group.names.length, names: group.names.filter((node) => node.toLowerCase().includes(sought))}))
    .filter((group) => group.names.length > 0);
  const [rows, more] = limited(name, groups, 6, 50);
  const oninput = (event) => {
    state.queries.set(name, event.target.value);
    redraw();
  };
  return section('nodes', 'Nodes', finding.nodes.length > 1 && `${number(total)} in ${count(finding.nodes.length, 'group')}, the closest to fitting first`,
    h('.scroller', {tabindex: 0, role: 'group', 'aria-label': 'Nodes and what blocks them'}, h('table.grid',
      h('thead', h('tr',
        h('th', {scope: 'col'}, total > 10 ? h('input', {type: 'search', placeholder: 'Find a node', 'aria-label': 'Find a node', value: query, oninput}) : 'Group'),
        constraints.length ? constraints.map((c) => constraintHead(c, total)) : h('th', {scope: 'col'}, 'Blockers'))),
      h('tbody', rows.map((group) => h('tr', {key: group.key},
        h('th', {scope: 'row'},
          group.size > 1 && h('b', group.names.length < group.size && `${number(group.names.length)} of `, count(group.size, 'node')),
          nameList(`${name} ${group.key}`, group.names, group.names.length > 3 ? 1 : 3)),
        groupCells(group, constraints)))))),
    groups.length === 0 && h('p.muted', 'No node has such a name.'),
    more && h('p.grid-rest', more, h('span.muted', ` ${count(nodesIn(groups.slice(rows.length)), 'node')} in all, further from fitting`)));
}
