package disruption

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// loop is the wording of one loop.
type loop struct {
	*rule.Verdict
	p     *rule.Pass
	story *Evictions
	// pod is the newest that exists, or nil, and node where the pods were last put, or empty.
	pod  *corev1.Pod
	node string
}

// turn adds a step to the cycle.
func (l *loop) turn(actor, does string, breakHere bool) {
	l.Loop.Steps = append(l.Loop.Steps, finding.LoopStep{Actor: actor, Does: does, Break: breakHere})
}

// longestTimeline is how many moments are kept, from the end.
const longestTimeline = 30

func timeline(p *rule.Pass, s *Evictions) (moments []finding.Moment) {
	type dated struct {
		at   time.Time
		text string
	}
	var all []dated
	verbs := map[message.Sign]string{message.Asked: "asks to evict", message.Removed: "removes", message.Refused: "is refused the eviction of", message.Restarted: "restarts", message.Rolled: "restarts"}
	for _, one := range s.steps {
		if verb := verbs[one.Sign]; verb != "" {
			all = append(all, dated{one.at(), fmt.Sprintf("%s %s %s", cmp.Or(senderOf([]step{one}).String(), "something"), verb, one.Name)})
		} else if one.Sign == message.Marked {
			all = append(all, dated{one.at(), "a webhook marks " + one.Name + " for a restart"})
		}
	}
	for _, l := range s.lives {
		all = append(all, dated{l.at(), fmt.Sprintf("%s is put on %s", l.name, cmp.Or(l.node, "a node"))})
	}
	slices.SortStableFunc(all, func(a, b dated) int { return a.at.Compare(b.at) })
	for _, d := range all[max(0, len(all)-longestTimeline):] {
		moment := finding.Moment{Text: d.text}
		if !d.at.IsZero() {
			moment.Age = p.Age(d.at)
		}
		if !p.Undated {
			moment.At = d.at.UTC()
		}
		moments = append(moments, moment)
	}
	return moments
}

// comesBack closes the cycle with why the new pod is in the same position. With breakHere, that is the place to break it if anything can be done there.
func (l *loop) comesBack(breakHere bool) {
	_, inPlace := l.story.home()
	if len(l.story.lives) > 1 && inPlace == 1 {
		l.turn("the scheduler", "puts the new pod on another node, where the same happens", false)
		return
	}
	node := rule.GetOptional(l.p, &l.p.Nodes, "", l.node)
	if node == nil {
		if !breakHere {
			l.turn("its controller", "makes a new pod", false)
			return
		}
		l.AddDetail("the new pod comes back to that node if it is not cordoned, or is the only one that the pod can use")
		l.turn("the scheduler", "puts the new pod on "+phrase.Or(l.node, "the same node")+" again", true)
		l.AddFix(finding.Restarts, "cordon %s, so that the next restart moves the pod and the drain can end", phrase.Or(l.node, "the node that it runs on")).WithCommands(l.p.Kubectl.On("cordon", kube.NodeRef(l.node)))
		l.ToConfirm(l.p.Kubectl.On("get", l.story.Lineage[0].Ref, "-o", "wide"))
		return
	}
	reason := whyBack(l.p, l.Verdict, l.pod, node, breakHere)
	l.turn("the scheduler", fmt.Sprintf("puts the new pod on %s again: %s", node.Name, reason), breakHere)
}

// whyBack says why a pod's replacement gets the same node, and with advise, how to have it get another.
func whyBack(p *rule.Pass, v *rule.Verdict, pod *corev1.Pod, node *corev1.Node, advise bool) (reason string) {
	var remedy, command string
	elsewhere, known := otherNodes(p, pod)
	volume, claim := tie(p, pod, node)
	switch {
	case pod != nil && p.WorkloadRef(pod).Kind == "DaemonSet":
		reason, remedy = "a DaemonSet has a pod on every node", "keep the sender away from the pods of DaemonSets"
	case pod != nil && pinnedByName(p, pod):
		reason, remedy = "its template names that node", "remove nodeName from "+p.WorkloadRef(pod).String()
	case pod != nil && pod.Spec.NodeSelector[corev1.LabelHostname] != "":
		reason, remedy = "its selector names that node", "let "+p.WorkloadRef(pod).String()+" choose among several nodes"
	case draining(node) && pod != nil && p.Shows(pod, snapshot.Tolerations) && slices.Contains(placement.Eligible(p.Snapshot, pod), node.Name) && len(node.Spec.Taints)+len(pod.Spec.Tolerations) > 0:
		reason, remedy = "it tolerates the taint that should keep it away", "narrow the tolerations of "+p.WorkloadRef(pod).String()+", so that it no longer returns to a node that is being drained"
	case volume != nil && len(elsewhere) == 0:
		reason = fmt.Sprintf("the volume of claim %q is tied to %s, where no other node takes it", claim, placement.Location(volume))
		remedy = "add a node with " + placement.Location(volume) + ", and then cordon " + node.Name
	case known && len(elsewhere) == 0:
		reason, remedy = "no other node fits it", "make room for it on another node, and then cordon "+node.Name
	case draining(node):
		return "that node is closed now, so the next one will go elsewhere"
	default:
		reason, remedy, command = "that node is not cordoned", "cordon "+node.Name+", so that the next restart moves the pod", p.Kubectl.On("cordon", snapshot.RefOf(node))
		if len(elsewhere) > 0 {
			remedy += "; it fits " + phrase.List(elsewhere, 3)
		}
	}
	v.AddDetail("the new pod lands on %s again, because %s", node.Name, reason)
	if advise {
		v.AddFix(finding.Restarts, "%s", remedy).WithCommands(command)
	}
	return reason
}

func pinnedByName(p *rule.Pass, pod *corev1.Pod) bool {
	w, known := kube.WorkloadOf(p.Snapshot.Lineage(pod).Workload().Object)
	return known && w.Template.Spec.NodeName != ""
}

// tie returns a volume of the pod that only some nodes can reach, and its claim.
func tie(p *rule.Pass, pod *corev1.Pod, node *corev1.Node) (*corev1.PersistentVolume, string) {
	if pod == nil {
		return nil, ""
	}
	for _, use := range kube.PVCsOf(pod) {
		if volume := p.PVOf(pod.Namespace, use.PVC); volume != nil && placement.Location(volume) != "" && placement.Reachable(volume, node) {
			return volume, use.PVC
		}
	}
	return nil, ""
}

// otherNodes returns the nodes but its own that would take the pod's replacement, if the evidence tells.
func otherNodes(p *rule.Pass, pod *corev1.Pod) (names []string, known bool) {
	if pod == nil || len(rule.ListOptional(p, &p.Nodes, "")) == 0 || !p.Nodes.Known("") {
		return nil, false
	}
	for _, need := range placement.Needs(p.Snapshot, pod) {
		p.Want(need.IfAvailable())
	}
	if p.Planning {
		return nil, false
	}
	cluster, err := p.Placement()
	if err == nil {
		cluster, err = cluster.Fork(p.Snapshot)
	}
	if err != nil {
		return nil, false
	}
	cluster.Remove(pod)
	next := *pod
	next.Spec.NodeName = ""
	result := cluster.Filter(&next)
	return placement.Names(result.Where(func(n placement.Node) bool { return n.Fits() && n.Name != pod.Spec.NodeName })), p.Shows(pod, snapshot.Spec)
}

// kubeletLoop draws the cycle of pods that one kubelet evicts or refuses again and again.
func kubeletLoop(p *rule.Pass, v *rule.Verdict, pod *corev1.Pod) {
	victims := slices.DeleteFunc(slices.Clone(p.Siblings(pod)), func(other *corev1.Pod) bool {
		return other.Status.Phase != corev1.PodFailed || other.Spec.NodeName != pod.Spec.NodeName || !p.Within(lately, endedAt(other))
	})
	if len(victims) < often || pod.Spec.NodeName == "" || (v.Cause != cause.NodePressureEviction && v.Cause != cause.KubeletRejected) {
		return
	}
	type family struct{ first *corev1.Pod }
	v.Loop = rule.Memo(p, family{victims[0]}, func() *finding.Loop {
		slices.SortStableFunc(victims, func(a, b *corev1.Pod) int { return endedAt(a).Compare(endedAt(b)) })
		does, back := "evicts the pod", "its pressure taint is lifted between evictions"
		switch {
		case pinnedByName(p, pod):
			back = "its template names that node"
		case p.WorkloadRef(pod).Kind == "DaemonSet":
			back = "a DaemonSet tolerates pressure"
		case v.Cause == cause.KubeletRejected:
			back = "the scheduler does not make the test that the kubelet does"
		case !v.Shared:
			back = "the limit that it exceeds is its own"
		case slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == "" || message.Pressure(t.Key) }):
			back = "it tolerates the pressure taint"
		}
		if v.Cause == cause.KubeletRejected {
			does = "refuses the pod"
		}
		return &finding.Loop{Count: len(victims), PeriodSeconds: int(period(victims, endedAt).Seconds()), Steps: []finding.LoopStep{
			{Actor: "the kubelet on " + pod.Spec.NodeName, Does: does, Break: true},
			{Actor: "its controller", Does: fmt.Sprintf("makes a new pod, which gets %s again: %s", pod.Spec.NodeName, back)},
		}}
	})
}
