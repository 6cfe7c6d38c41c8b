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

// loop builds the verdict on one eviction loop.
type loop struct {
	*rule.Verdict
	p         *rule.Pass
	evictions *Evictions
	// pod is the newest that exists, or nil.
	pod *corev1.Pod
	// node is where the pods were last scheduled, or empty.
	node string
}

func newLoop(p *rule.Pass, e *Evictions, since time.Time, count int, interval time.Duration) *loop {
	l := &loop{Verdict: p.Verdict(cause.EvictionLoop, since), p: p, evictions: e, pod: e.newestPod(p)}
	l.Severity = finding.High
	l.Loop = &finding.Loop{Count: count, PeriodSeconds: int(interval.Seconds()), Timeline: e.timeline(p)}
	l.node, _ = e.lastNode()
	if len(e.bindings) == 0 && l.pod != nil {
		l.node = cmp.Or(l.pod.Spec.NodeName, l.node)
	}
	return l
}

func (l *loop) addStep(actor, does string) {
	l.Loop.Steps = append(l.Loop.Steps, finding.LoopStep{Actor: actor, Does: does})
}

// addBreakableStep adds the step at which the cycle is best broken.
func (l *loop) addBreakableStep(actor, does string) {
	l.Loop.Steps = append(l.Loop.Steps, finding.LoopStep{Actor: actor, Does: does, Break: true})
}

func (l *loop) addReason(reason string) {
	if reason != "" {
		l.AddDetail("the reason given is: %s", reason)
	}
}

// howOften gives "4 times, about every 2m".
func howOften(count int, noun string, interval time.Duration) string {
	if interval == 0 {
		return phrase.Count(count, noun)
	}
	return phrase.Count(count, noun) + ", about every " + phrase.Duration(interval)
}

func inParentheses(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + phrase.Clip(reason, 120) + ")"
}

const maxTimeline = 30

var timelineVerbs = map[message.Sign]string{
	message.Asked:     "asks to evict",
	message.Removed:   "removes",
	message.Refused:   "is not allowed to evict",
	message.Restarted: "restarts",
	message.Rolled:    "restarts",
}

// timeline returns the latest steps and bindings, oldest first.
func (e *Evictions) timeline(p *rule.Pass) (moments []finding.Moment) {
	add := func(at time.Time, format string, args ...any) {
		moments = append(moments, finding.Moment{At: at.UTC(), Text: fmt.Sprintf(format, args...)})
	}
	for _, s := range e.steps {
		if verb := timelineVerbs[s.Sign]; verb != "" {
			add(s.at(), "%s %s %s", evictor{name: s.Actor, user: s.User}.orUnknown(), verb, s.Name)
		} else if s.Sign == message.Marked {
			add(s.at(), "a webhook marks %s for a restart", s.Name)
		}
	}
	for _, b := range e.bindings {
		add(b.at(), "%s is put on %s", b.pod, cmp.Or(b.node, "a node"))
	}
	slices.SortStableFunc(moments, func(a, b finding.Moment) int { return a.At.Compare(b.At) })
	moments = slices.Clone(tail(moments, maxTimeline))
	for i, moment := range moments {
		if !moment.At.IsZero() {
			moments[i].Age = p.Age(moment.At)
		}
		if !p.HasDates() {
			moments[i].At = time.Time{}
		}
	}
	return moments
}

// closeCycle adds the last step: why the new pod is in the same position. With breakHere, it also advises how to change that.
func (l *loop) closeCycle(breakHere bool) {
	if l.evictions.changedNode() {
		l.addStep("the scheduler", "puts the new pod on another node, where the same happens")
		return
	}
	node := rule.GetOptional(l.p, &l.p.Nodes, "", l.node)
	switch {
	case node != nil:
		l.explainReturn(node, breakHere)
	case breakHere:
		l.AddDetail("the new pod returns to that node if the node is not cordoned, or is the only one that the pod can use")
		l.addBreakableStep("the scheduler", "puts the new pod on "+phrase.Or(l.node, "the same node")+" again")
		l.AddFix(finding.Restarts, "cordon %s, so that the next restart moves the pod and the drain can finish", phrase.Or(l.node, "the pod's node")).
			WithCommands(l.p.Kubectl.On("cordon", kube.NodeRef(l.node)))
		l.ToConfirm(l.p.Kubectl.On("get", l.evictions.Lineage[0].Ref, "-o", "wide"))
	default:
		l.addStep("its controller", "creates a new pod")
	}
}

func (l *loop) explainReturn(node *corev1.Node, breakHere bool) {
	why, returns := whySameNode(l.p, l.pod, node)
	does := fmt.Sprintf("puts the new pod on %s again: %s", node.Name, why.reason)
	l.Loop.Steps = append(l.Loop.Steps, finding.LoopStep{Actor: "the scheduler", Does: does, Break: breakHere})
	if !returns {
		return
	}
	l.AddDetail("the new pod lands on %s again, because %s", node.Name, why.reason)
	if breakHere {
		l.AddFix(finding.Restarts, "%s", why.advice).WithCommands(why.command)
	}
}

// sameNode is why a pod's replacement gets the same node, and how to send it elsewhere.
type sameNode struct{ reason, advice, command string }

// whySameNode also reports whether the next replacement will return too. The pod may be nil.
func whySameNode(p *rule.Pass, pod *corev1.Pod, node *corev1.Node) (why sameNode, returns bool) {
	var others []string
	if pod != nil {
		var othersKnown bool
		others, othersKnown = otherFittingNodes(p, pod)
		if why, found := specTiesToNode(p, pod, node); found {
			return why, true
		}
		if pv, pvc := nodeBoundVolume(p, pod, node); pv != nil && len(others) == 0 {
			return sameNode{
				reason: fmt.Sprintf("the volume of PVC %q is tied to %s, where no other node fits the pod", pvc, placement.Location(pv)),
				advice: fmt.Sprintf("add a node with %s, and then cordon %s", placement.Location(pv), node.Name),
			}, true
		}
		if othersKnown && len(others) == 0 {
			return sameNode{reason: "it fits no other node", advice: "free or add capacity on another node, and then cordon " + node.Name}, true
		}
	}
	if isDraining(node) {
		return sameNode{reason: "that node now accepts no new pods, so the next pod will go elsewhere"}, false
	}
	why = sameNode{
		reason:  "that node is not cordoned",
		advice:  fmt.Sprintf("cordon %s, so that the next restart moves the pod", node.Name),
		command: p.Kubectl.On("cordon", snapshot.RefOf(node)),
	}
	if len(others) > 0 {
		why.advice += ". It fits on " + phrase.List(others, 3)
	}
	return why, true
}

// specTiesToNode finds what in the workload's own spec brings its pods back to the node.
func specTiesToNode(p *rule.Pass, pod *corev1.Pod, node *corev1.Node) (why sameNode, found bool) {
	workload := p.WorkloadRef(pod)
	switch {
	case workload.Kind == "DaemonSet":
		why.reason = "a DaemonSet has a pod on every node"
		why.advice = "configure the sender to skip the pods of DaemonSets"
	case templateSetsNodeName(p, pod):
		why.reason = "its template sets nodeName"
		why.advice = fmt.Sprintf("remove nodeName from %s", workload)
	case pod.Spec.NodeSelector[corev1.LabelHostname] != "":
		why.reason = "its nodeSelector names that node"
		why.advice = fmt.Sprintf("change the nodeSelector of %s to match several nodes", workload)
	case toleratesDrain(p, pod, node):
		why.reason = "it tolerates the taint that should keep it away"
		why.advice = fmt.Sprintf("narrow the tolerations of %s, so that it does not return to a node that is being drained", workload)
	default:
		return why, false
	}
	return why, true
}

func templateSetsNodeName(p *rule.Pass, pod *corev1.Pod) bool {
	w, ok := kube.WorkloadOf(p.Snapshot.Lineage(pod).Workload().Object)
	return ok && w.Template.Spec.NodeName != ""
}

func toleratesDrain(p *rule.Pass, pod *corev1.Pod, node *corev1.Node) bool {
	if !isDraining(node) || !p.Shows(pod, snapshot.Tolerations) {
		return false
	}
	taintsMatter := len(node.Spec.Taints)+len(pod.Spec.Tolerations) > 0
	return taintsMatter && slices.Contains(placement.Eligible(p.Snapshot, pod), node.Name)
}

// nodeBoundVolume returns a PV of the pod that only some nodes can reach, with the name of its PVC. The PV is nil if there is none.
func nodeBoundVolume(p *rule.Pass, pod *corev1.Pod, node *corev1.Node) (*corev1.PersistentVolume, string) {
	for _, use := range kube.PVCsOf(pod) {
		pv := p.PVOf(pod.Namespace, use.PVC)
		if pv != nil && placement.Location(pv) != "" && kube.PVReachable(pv, node) {
			return pv, use.PVC
		}
	}
	return nil, ""
}

// otherFittingNodes returns the nodes, other than its own, on which the pod's replacement would fit.
func otherFittingNodes(p *rule.Pass, pod *corev1.Pod) (names []string, known bool) {
	if len(rule.ListOptional(p, &p.Nodes, "")) == 0 || !p.Nodes.Known("") {
		return nil, false
	}
	for _, need := range placement.Needs(p.Snapshot, pod) {
		p.Want(need.IfAvailable())
	}
	if p.Planning {
		return nil, false
	}
	cluster, err := p.Placement()
	if err != nil {
		return nil, false
	}
	cluster, err = cluster.Fork(p.Snapshot)
	if err != nil {
		return nil, false
	}
	cluster.Remove(pod)
	replacement := *pod
	replacement.Spec.NodeName = ""
	fitting := cluster.Filter(&replacement).Where(func(n placement.Node) bool { return n.Fits() && n.Name != pod.Spec.NodeName })
	return placement.Names(fitting), p.Shows(pod, snapshot.Spec)
}
