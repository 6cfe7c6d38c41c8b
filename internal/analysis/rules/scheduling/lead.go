package scheduling

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// lead chooses the cause: from the nodes as they are where the evidence allows, else from the scheduler's message.
func (q *inquiry) lead() *rule.Verdict {
	if len(q.Nodes.All()) == 0 && q.Nodes.Coverage("") == snapshot.Complete && q.word.Nodes <= 0 {
		v := q.start(cause.NoNodes)
		q.explain(v)
		return v
	}
	if q.brief {
		if v := q.fromPrecedent(); v != nil {
			return v
		}
		q.brief = false
		q.place()
	}
	if q.result == nil || q.word.says(cause.QueueWait) {
		return q.fromMessage()
	}
	nearest := q.nearest()
	fits := slices.ContainsFunc(q.result.Nodes, placement.Node.Fits)
	switch {
	case fits && q.outdated():
		return q.stale()
	case fits:
	case len(q.unseen) == 0, q.word.silent() && q.allNodes(), q.trusted(nearest):
		return q.fromNodes(nearest)
	}
	return q.fromMessage()
}

// nearest is the node to explain. One that was added for the pod and never got set up comes before those that are full.
func (q *inquiry) nearest() placement.Node {
	otherTrouble := func(b placement.Blocker) bool { return b.Sign != message.Starting }
	overdue := q.result.Once("never set up", func(n placement.Node) bool {
		return !n.Fits() && !slices.ContainsFunc(n.Blockers, otherTrouble) && !n.CreationTimestamp.IsZero() && !q.Within(q.Thresholds.NodeComing, n.CreationTimestamp.Time)
	})
	if len(overdue) > 0 && !q.result.Nodes[0].Fits() {
		return overdue[0]
	}
	return q.result.Nodes[0]
}

// trusted is true if a node's blocker leads although placement did not see everything.
func (q *inquiry) trusted(nearest placement.Node) bool {
	b := nearest.Blockers[0]
	if !q.allNodes() {
		// Only a pod that is tied to one node leaves no doubt about the unseen ones.
		return q.tied() && nearest.Meant && q.word.says(b.Cause)
	}
	switch b.Cause {
	case cause.PodAffinityUnsatisfied, cause.TopologySpreadUnsatisfied:
		return q.word.says(b.Cause) && q.Pods.Known(q.pod.Namespace) && !q.Pasted(q.pod)
	}
	// An affinity or a toleration that is not shown could make another node the nearest.
	return q.Shows(q.pod, snapshot.Spec) || q.word.says(b.Cause)
}

// tied is true if the pod can only ever run on one node.
func (q *inquiry) tied() bool {
	owner := metav1.GetControllerOfNoCopy(q.pod)
	return (owner != nil && owner.Kind == "DaemonSet") || q.pod.Spec.NodeSelector[corev1.LabelHostname] != ""
}

func (q *inquiry) fromNodes(nearest placement.Node) *rule.Verdict {
	v := q.start(nearest.Blockers[0].Cause)
	q.focus(v.Cause, nearest)
	q.explain(v)
	if others := otherBlockers(nearest, v.Cause); len(others) > 0 && v.Cause != cause.NodeSelectorMismatch {
		v.AddDetail("that is not all that keeps it from %s: %s", nearest.Name, phrase.List(others, 4))
	}
	if len(q.unseen) > 0 && q.reason.Cause == "" {
		v.LimitConfidence(finding.Likely)
	}
	if q.word.understood() && q.contradicted(nearest) {
		v.AddDetail("the scheduler's last message gives another reason, which no longer holds")
	}
	return v
}

// focus picks out the nodes like the nearest that have a blocker of the cause.
func (q *inquiry) focus(code cause.Code, nearest placement.Node) {
	q.blocker, _ = nearest.Blocker(code)
	q.blocked = q.result.Once(string(code)+" like "+nearest.Name, func(n placement.Node) bool {
		_, blocked := n.Blocker(code)
		return blocked && n.Meant == nearest.Meant && n.SetAside == nearest.SetAside && n.System == nearest.System && len(otherBlockers(n, code)) <= len(otherBlockers(nearest, code))
	})
	if reasons := q.word.about(code); len(reasons) > 0 && q.reason.Cause == "" {
		q.reason = reasons[0]
	}
}

func otherBlockers(n placement.Node, code cause.Code) (details []string) {
	for _, b := range n.Blockers {
		if b.Cause != code {
			details = append(details, b.Detail)
		}
	}
	return details
}

// contradicted is true if the message names none of the node's blockers. It names only the first of each node.
func (q *inquiry) contradicted(n placement.Node) bool {
	return !slices.ContainsFunc(n.Blockers, func(b placement.Blocker) bool { return q.word.says(b.Cause) }) &&
		!slices.ContainsFunc(q.word.Reasons, func(r message.Reason) bool { return r.Sign == message.NotItsNode })
}

// outdated is true if a node fits, and the evidence was enough to retest every reason that the scheduler gave.
func (q *inquiry) outdated() bool {
	name := q.pod.Spec.SchedulerName
	if !q.word.understood() || (name != "" && name != corev1.DefaultSchedulerName) || q.pod.Status.NominatedNodeName != "" {
		return false
	}
	if len(q.unseen) == 0 {
		return true
	}
	lacks := func(what string) bool { return slices.Contains(q.unseen, what) }
	return q.allNodes() && !slices.ContainsFunc(q.word.Reasons, func(r message.Reason) bool {
		switch r.Cause {
		case cause.NoNodes, cause.NodeCordoned:
			return false
		case cause.NodeUnavailable, cause.UntoleratedTaint:
			return lacks(placement.UnseenTaints)
		case cause.NodeSelectorMismatch:
			return lacks(placement.UnseenLabels) || (lacks(placement.UnseenAffinity) && !q.selectorAloneContradicts(r))
		}
		return true
	})
}

// selectorAloneContradicts is true if the scheduler says that no node has the labels, and the pod's own
// selector picks out some that do. A pod with a selector of substance seldom has a node affinity as well.
func (q *inquiry) selectorAloneContradicts(r message.Reason) bool {
	selected := len(q.result.Where(func(n placement.Node) bool { return n.Meant }))
	ordinary := len(q.result.Where(func(n placement.Node) bool { return !kube.IsControlPlane(n.Node) }))
	return r.Count == q.word.Nodes && selected > 0 && selected < ordinary
}

func (q *inquiry) stale() *rule.Verdict {
	fitting := q.result.Where(placement.Node.Fits)
	v := q.start(cause.StaleSchedulingVerdict)
	v.Confidence = finding.Likely
	v.AllowTime(q.Thresholds.Unscheduled, "it fits %s now, and the scheduler will try again", fitting[0].Name)
	v.SetSummary("the scheduler's last word contradicts the nodes as they are: pod %s fits %s now", q.pod.Name, phrase.List(placement.Names(fitting), 3))
	if q.word.says(cause.NodeSelectorMismatch) && !q.Shows(q.pod, snapshot.Spec) {
		v.AddDetail("those nodes have %s", phrase.List(texts(placement.NodeRequirements(q.pod)[0]), 4))
		v.AddDetail("either the message is older than their labels, or the pod also has a required node affinity, which describe does not print")
		v.ToConfirm(q.Kubectl.On("get", snapshot.RefOf(q.pod), "-o", "yaml"))
	} else {
		v.AddDetail("it said %q, which the nodes do not bear out", phrase.Quote(q.word.Reasons[0].Text))
		v.AddDetail("a working scheduler tries every waiting pod again within 5 minutes, so either the change is recent, or the scheduler is down or has a profile with further rules")
	}
	if len(q.unseen) > 0 {
		// The list of nodes says what was not tested.
		v.Confidence = finding.Possible
	} else if q.Pods.Coverage("") != snapshot.Complete {
		v.Confidence = finding.Possible
		v.AddDetail("that holds only if the input has every pod of the cluster")
	}
	if q.Within(q.Thresholds.Unscheduled, kube.NodeCondition(fitting[0].Node, corev1.NodeReady).LastTransitionTime.Time) {
		v.Confidence, v.Severity = finding.Possible, finding.Warning
	}
	v.AddFix(finding.Safe, "change the pod in a harmless way, which makes a working scheduler try it again").
		WithCommands(q.Kubectl.On("label", snapshot.RefOf(q.pod), "--overwrite", "whystuck/retry="+q.Stamp()))
	v.ToConfirm(q.Kubectl.Command(metav1.NamespaceSystem, "get", "lease", "kube-scheduler", "-o", "yaml"))
	return v
}

func (q *inquiry) fromMessage() *rule.Verdict {
	reasons := q.candidates()
	if len(reasons) == 0 {
		return q.notUnderstood()
	}
	q.reason = reasons[0]
	if q.result != nil {
		q.focusByMessage()
	}
	v := q.start(q.reason.Cause)
	q.explain(v)
	rivals := slices.DeleteFunc(reasons[1:], func(r message.Reason) bool { return r.Cause == reasons[0].Cause || q.tier(r) == 0 })
	if len(rivals) > 0 || len(q.blocked) == 0 && q.reason.Count > 0 {
		v.LimitConfidence(finding.Likely)
	}
	if len(rivals) > 0 {
		q.mentionRivals(v, rivals)
	}
	if q.result == nil || len(q.unseen) > 0 {
		q.askForNodes(v)
	}
	return v
}

// focusByMessage finds the nodes that bear out the message.
func (q *inquiry) focusByMessage() {
	for _, n := range q.result.Nodes {
		code := q.reason.Cause
		if _, unavailable := n.Blocker(cause.NodeUnavailable); unavailable && q.reason.Sign == message.UnnamedTaint {
			code = cause.NodeUnavailable
		}
		b, blocked := n.Blocker(code)
		named := q.reason.Key == "" || b.Taint == nil || b.Taint.Key == q.reason.Key
		if !blocked || !named || (!n.Meant && code != cause.NodeSelectorMismatch) || (n.SetAside && b.Taint == nil) || (n.System && q.tier(q.reason) > 0 && q.reason.Count > 1) {
			continue
		}
		// Nodes that seem to have the labels fail on an affinity that is not shown.
		hidden := code == cause.NodeSelectorMismatch && q.result.Nodes[0].Meant
		if !hidden && (q.reason.Resource == "" || (b.Shortage != nil && string(b.Shortage.Resource) == q.reason.Resource && q.allNodes())) {
			q.reason.Cause = code
			q.focus(code, n)
		}
		return
	}
}

// aside is true if the known nodes show that a reason is only about the control plane, or about nodes that the pod does not ask for.
func (q *inquiry) aside(r message.Reason) bool {
	if q.result == nil || r.Count == 0 || r.Count == q.word.Nodes {
		return false
	}
	if r.Cause == cause.NodeSelectorMismatch {
		return q.allNodes() && q.result.Nodes[0].Meant && r.Count <= len(q.result.Where(func(n placement.Node) bool { return !n.Meant }))
	}
	if !slices.Contains([]cause.Code{cause.NodeCordoned, cause.UntoleratedTaint, cause.NodeUnavailable}, r.Cause) {
		return false
	}
	var system, unasked, spare int
	for _, n := range q.result.Nodes {
		_, blocked := n.Blocker(r.Cause)
		blocked = blocked || (r.Sign == message.UnnamedTaint && !q.Shows(n.Node, snapshot.Taints))
		switch controlPlane := kube.IsControlPlane(n.Node); {
		case controlPlane && blocked:
			system++
		case !n.Meant && q.result.Nodes[0].Meant:
			if spare++; blocked {
				unasked++
			}
		}
	}
	// The scheduler counts each node once, so those that it counts under the selector cannot be these.
	if selector := q.word.about(cause.NodeSelectorMismatch); len(selector) > 0 && q.allNodes() {
		unasked = min(unasked, max(0, spare-selector[0].Count))
	}
	return r.Count <= system+unasked
}

// atTheTarget is true if a reason is about a known node that has the pod or the volume which this pod must be near.
func (q *inquiry) atTheTarget(r message.Reason) bool {
	if q.result == nil {
		return false
	}
	volume, _ := q.tiedVolume()
	return slices.ContainsFunc(q.result.Nodes, func(n placement.Node) bool {
		_, blocked := n.Blocker(r.Cause)
		_, apart := n.Blocker(cause.PodAffinityUnsatisfied)
		beside := q.word.says(cause.PodAffinityUnsatisfied) && r.Cause != cause.PodAffinityUnsatisfied && !apart &&
			slices.ContainsFunc(n.Pods, func(p *corev1.Pod) bool { return p.Namespace == q.pod.Namespace })
		return blocked && !n.SetAside && (beside || (q.word.says(cause.VolumeNodeConflict) && volume != nil && placement.Reachable(volume, n.Node)))
	})
}

// candidates returns the reasons that may be the cause, the likeliest first.
func (q *inquiry) candidates() []message.Reason {
	reasons := slices.DeleteFunc(slices.Clone(q.word.Reasons), func(r message.Reason) bool { return r.Cause == "" })
	relevant := slices.DeleteFunc(slices.Clone(reasons), func(r message.Reason) bool {
		return r.Sign == message.NotItsNode || (r.Cause == cause.NodeSelectorMismatch && q.tied() && (q.author.Kind == "DaemonSet" || r.Count == q.word.Nodes-1))
	})
	if len(relevant) > 0 {
		reasons = relevant
	}
	slices.SortStableFunc(reasons, func(a, b message.Reason) int {
		return cmp.Or(cmp.Compare(q.tier(b), q.tier(a)), cmp.Compare(b.Filter, a.Filter), cmp.Compare(b.Count, a.Count))
	})
	return reasons
}

// tier orders reasons by how near their nodes are to being the ones that the
// author meant. The scheduler tests cordons and taints before selectors, so the
// nodes counted under those may well match; nodes that fail a later test do.
func (q *inquiry) tier(r message.Reason) int {
	switch {
	case q.aside(r):
		return 0
	case q.atTheTarget(r):
		return 8
	case r.Sign == message.Starting && q.result == nil && q.lingers():
		return 7
	case r.Sign == message.EitherAffinity:
		return 5
	case r.Count > 0 && r.Count == q.word.Nodes && r.Sign != message.SystemOnly:
		return 7
	case r.Cause == cause.NodeSelectorMismatch:
		return 3
	case r.Cause == cause.UntoleratedTaint && q.selects(r.Key, r.Detail):
		return 4
	case r.Sign == message.UnnamedTaint && q.result != nil && slices.ContainsFunc(q.result.Nodes, func(n placement.Node) bool { return n.Meant && n.OnlyBlockedBy(cause.NodeUnavailable) }):
		return 4
	case r.Sign == message.UnnamedTaint && q.result != nil && slices.ContainsFunc(q.result.Nodes, q.keptForIt):
		return 4
	case r.Sign == message.SystemOnly:
		return 0
	case r.Cause == cause.UntoleratedTaint:
		return 1
	case r.Cause == cause.NodeUnavailable && r.Sign == message.Leaving:
		return 2
	case r.Cause == cause.NodeUnavailable, r.Cause == cause.NodeCordoned:
		return 4
	}
	return 6
}

// keptForIt is true of a node with a taint that the pod nearly tolerates, or that resembles what it selects.
func (q *inquiry) keptForIt(n placement.Node) bool {
	b, tainted := n.Blocker(cause.UntoleratedTaint)
	return tainted && n.Meant && b.Taint != nil && (q.selects(b.Taint.Key, b.Taint.Value) ||
		slices.ContainsFunc(q.pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == b.Taint.Key }))
}

// selects is true if the pod asks for nodes by a label that resembles the taint, as pools usually have both.
func (q *inquiry) selects(key, value string) bool {
	for _, demands := range placement.NodeRequirements(q.pod) {
		for _, d := range demands {
			if key != "" && (d.Key == key || slices.Contains(d.Values, key) || (value != "" && value != "true" && slices.Contains(d.Values, value))) {
				return true
			}
		}
	}
	for _, name := range kube.ResourceNames(kube.Requests(q.pod)) {
		if string(name) == key {
			return true
		}
	}
	return false
}

func (q *inquiry) mentionRivals(v *rule.Verdict, rivals []message.Reason) {
	var texts []string
	for _, r := range rivals {
		// A node that is starting gets a sentence of its own.
		if r.Sign != message.EitherAffinity && (r.Sign != message.Starting || !anyNodeMends(v.Cause) || q.lingers()) {
			texts = append(texts, phrase.Number(r.Count)+" "+r.Text)
		}
	}
	if len(texts) == 0 {
		return
	}
	v.AddDetail("the other nodes fail on something else: %s", strings.Join(texts, "; "))
	early := func(r message.Reason) bool { return q.tier(r) <= 4 && r.Cause != cause.NodeSelectorMismatch }
	switch selector := q.word.says(cause.NodeSelectorMismatch); {
	case v.Cause == cause.NodeSelectorMismatch && slices.ContainsFunc(rivals, early), early(q.reason) && selector:
		v.AddDetail("the scheduler tests cordons and taints before labels, so its message does not tell whether the cordoned or tainted nodes have the labels")
		v.LimitConfidence(finding.Possible)
	case v.Cause == cause.PodAffinityUnsatisfied, v.Cause == cause.VolumeNodeConflict:
		v.AddDetail("if the node that it needs is one of those, that is what has to be mended")
	}
}

func (q *inquiry) askForNodes(v *rule.Verdict) {
	switch v.Cause {
	case cause.InsufficientResources, cause.TooManyPods:
		v.ToConfirm(q.Kubectl.Command("", "describe", "nodes"))
	case cause.NodeSelectorMismatch, cause.UntoleratedTaint, cause.NodeUnavailable, cause.NodeCordoned, cause.VolumeNodeConflict:
		if q.result == nil || len(q.blocked) == 0 {
			v.ToConfirm(q.Kubectl.Command("", "get", "nodes", "-o", "yaml"))
		}
	case cause.PodAffinityUnsatisfied, cause.PodAntiAffinityConflict, cause.TopologySpreadUnsatisfied, cause.HostPortConflict:
		v.ToConfirm(q.Kubectl.Command("", "get", "nodes,pods", "-A", "-o", "yaml"))
	}
	if !q.Shows(q.pod, snapshot.Spec) {
		v.ToConfirm(q.Kubectl.On("get", snapshot.RefOf(q.pod), "-o", "yaml"))
	}
}

// notUnderstood is for a refusal in words that are not known: a scheduler of another make, or an extender.
func (q *inquiry) notUnderstood() *rule.Verdict {
	if q.word.text == "" {
		return nil
	}
	v := q.start(cause.Unexplained)
	v.MarkVague(finding.Possible)
	v.SetSummary("its scheduler refuses it for a reason that is not one of Kubernetes' own: %s", phrase.Quote(q.word.text))
	if q.word.text == corev1.PodReasonUnschedulable {
		v.SetSummary("the scheduler has refused it, and the evidence does not say why")
	}
	v.AddFix(finding.Safe, "read the pod's events, and the log of its scheduler").WithCommands(q.Kubectl.On("describe", snapshot.RefOf(q.pod)))
	return v
}
