package scheduling

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func firstTerm(known *corev1.PodAffinityTerm, terms []corev1.PodAffinityTerm) *corev1.PodAffinityTerm {
	if known == nil && len(terms) > 0 {
		return &terms[0]
	}
	return known
}

func (q *inquiry) affinity(v *rule.Verdict) {
	term := firstTerm(q.blocker.Term, fwk.GetPodAffinityTerms(q.pod.Spec.Affinity))
	if term == nil {
		v.SetSummary("it must run beside another pod, and there is none on %s", q.where())
		v.AddFix(finding.Restarts, "start the pod that it needs, or correct the podAffinity of %s", q.author)
		return
	}
	wanted := placement.SelectorText(term.LabelSelector)
	v.SetSummary("it must run %s as a pod with %s, and no node that it may use has one", placement.Within(term.TopologyKey), wanted)
	if q.blocker.Sign == message.LabelMissing {
		v.SetSummary("its pod affinity groups nodes by the label %s, which %s %s not have", term.TopologyKey, q.where(), q.agree("does", "do"))
		v.AddFix(finding.Restarts, "use a topologyKey that the nodes have, such as %s, in %s", corev1.LabelHostname, q.author).WithAction(finding.RelaxAffinity)
		return
	}
	if q.result != nil {
		q.wantedPods(v, *term)
	} else if other := q.onlyElsewhere(*term); other != nil {
		q.otherNamespace(v, other)
	}
	v.AddFix(finding.Safe, "start a pod with %s on a node that both may use", wanted)
	v.AddFix(finding.Restarts, "correct the podAffinity of %s, or make it preferred", q.author).WithAction(finding.RelaxAffinity)
}

// wantedPods says where the pods are that an affinity term is about.
func (q *inquiry) wantedPods(v *rule.Verdict, term corev1.PodAffinityTerm) {
	cluster, err := q.Placement()
	if err != nil {
		return
	}
	selects := cluster.Matcher(q.pod, term)
	anywhere := term
	anywhere.Namespaces, anywhere.NamespaceSelector = nil, placement.AnyNamespace
	selectsAnywhere := cluster.Matcher(q.pod, anywhere)
	var elsewhere *corev1.Pod
	for _, other := range q.CandidatePods(term.LabelSelector) {
		switch {
		case kube.PodFinished(other) || other.Spec.NodeName == "" && q.WorkloadRef(other) == q.author:
		case selects(other) && other.Spec.NodeName == "":
			v.AddDetail("%s has those labels, but has no node itself", other.Name)
			v.Behind = append(v.Behind, snapshot.RefOf(other))
			return
		case selects(other):
			v.AddDetail("%s has those labels and runs on %s, where this pod cannot go", other.Name, other.Spec.NodeName)
			return
		case elsewhere == nil && selectsAnywhere(other):
			elsewhere = other
		}
	}
	switch {
	case elsewhere != nil:
		q.otherNamespace(v, elsewhere)
	case q.Pods.Known(q.pod.Namespace) && !q.labelsUnshown():
		v.AddDetail("no pod has those labels")
	}
}

// onlyElsewhere returns a pod that a term for the pod's own namespace would select in another, if none is known in its own.
func (q *inquiry) onlyElsewhere(term corev1.PodAffinityTerm) (found *corev1.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil || len(term.Namespaces) > 0 || term.NamespaceSelector != nil {
		return nil
	}
	for _, other := range q.CandidatePods(term.LabelSelector) {
		switch {
		case len(other.Labels) == 0 || !selector.Matches(labels.Set(other.Labels)) || kube.PodFinished(other):
		case other.Namespace == q.pod.Namespace:
			return nil
		case found == nil:
			found = other
		}
	}
	return found
}

// labelsUnshown is true if another workload's pod in the namespace may have any labels.
func (q *inquiry) labelsUnshown() bool {
	return q.Pasted(q.pod) && slices.ContainsFunc(q.Pods.In(q.pod.Namespace), func(other *corev1.Pod) bool {
		return !q.Shows(other, snapshot.Labels) && q.WorkloadRef(other) != q.author
	})
}

func (q *inquiry) otherNamespace(v *rule.Verdict, pod *corev1.Pod) {
	v.AddDetail("%s/%s has those labels, but the term does not look in that namespace", pod.Namespace, pod.Name)
	if q.labelsUnshown() {
		v.AddDetail("the evidence does not show the labels of all the pods in its own")
		v.ToConfirm(q.Kubectl.Command(q.pod.Namespace, "get", "pods", "-o", "wide", "--show-labels"))
		return
	}
	v.AddFix(finding.Restarts, "add namespaces: [%s] to the affinity term of %s", pod.Namespace, q.author).WithAction(finding.CorrectName)
}

// holding returns the pods that block the blocked nodes with that cause.
func (q *inquiry) holding(code cause.Code) (holders []*corev1.Pod, text string) {
	var texts []string
	for _, n := range q.blocked {
		if b, _ := n.Blocker(code); b.Holder != nil && !slices.Contains(holders, b.Holder) {
			holders = append(holders, b.Holder)
			name := b.Holder.Name
			if b.Holder.Namespace != q.pod.Namespace {
				name = b.Holder.Namespace + "/" + name
			}
			texts = append(texts, fmt.Sprintf("%s on %s", name, b.Holder.Spec.NodeName))
		}
	}
	return holders, phrase.List(texts, 3)
}

// ownPods explains a conflict with the workload's own pods. It is false if the holders are another's.
func (q *inquiry) ownPods(v *rule.Verdict, holders []*corev1.Pod) bool {
	if len(holders) == 0 {
		// With no nodes to look at, running pods of the same workload are the likely ones.
		holders = slices.DeleteFunc(slices.Clone(q.Pods.In(q.pod.Namespace)), func(p *corev1.Pod) bool {
			return !kube.PodScheduled(p) || kube.PodFinished(p) || q.WorkloadRef(p) != q.author
		})
		if len(holders) == 0 || len(holders) != q.reason.Count {
			return false
		}
	}
	if slices.ContainsFunc(holders, func(p *corev1.Pod) bool { return q.WorkloadRef(p) != q.author }) {
		return false
	}
	revision := q.pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	old := slices.ContainsFunc(holders, func(p *corev1.Pod) bool { return p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != revision })
	w, known := kube.WorkloadOf(q.Find(q.author))
	if old && (!known || int(w.Desired) <= len(holders)) {
		v.AddDetail("those are the old pods of %s itself. The rollout waits for the new pod before it stops an old one, so it blocks itself", q.author)
		v.AddFix(finding.Restarts, "let %s stop an old pod first: maxSurge 0, maxUnavailable 1", q.author).WithAction(finding.SetStrategy)
		return true
	}
	v.AddDetail("those are replicas of %s itself, and there is a place for only %d", q.author, len(holders))
	v.AddFix(finding.Restarts, "add a node, or scale %s to %d", q.author, len(holders)).WithAction(finding.AddNode)
	return true
}

func (q *inquiry) antiAffinity(v *rule.Verdict) {
	holders, held := q.holding(cause.PodAntiAffinityConflict)
	term := firstTerm(q.blocker.Term, fwk.GetPodAntiAffinityTerms(q.pod.Spec.Affinity))
	theirs := q.blocker.Sign == message.OthersAntiAffinity || (len(holders) == 0 && q.reason.Sign == message.OthersAntiAffinity)
	owner := q.author.String()
	switch {
	case theirs && len(holders) > 0:
		v.Culprit = q.WorkloadRef(holders[0])
		owner = v.Culprit.String()
		v.SetSummary("the anti-affinity of %s keeps away pods with %s", held, placement.SelectorText(term.LabelSelector))
	case theirs:
		owner = "the pods that are there"
		v.SetSummary("the anti-affinity of pods that already run keeps it from %s", q.where())
	case term != nil:
		v.SetSummary("it must not run %s as a pod with %s, which rules out %s", placement.Within(term.TopologyKey), placement.SelectorText(term.LabelSelector), q.where())
		if held != "" {
			v.AddDetail("in its way: %s", held)
		}
	default:
		v.SetSummary("its required pod anti-affinity rules out %s", q.where())
	}
	if q.reason.Sign == message.EitherAffinity && len(holders) == 0 {
		v.LimitConfidence(finding.Possible)
		v.AddDetail("this scheduler uses the same words for pod affinity and anti-affinity")
	}
	if !q.ownPods(v, holders) {
		if theirs {
			v.AddFix(finding.Restarts, "if %s has the labels that they keep away only by mistake, change those", q.author)
		}
		v.AddFix(finding.Safe, "add a node").WithAction(finding.AddNode)
	}
	v.AddFix(finding.Restarts, "make the anti-affinity of %s preferred, not required", owner).WithAction(finding.RelaxAffinity)
}

func (q *inquiry) hostPort(v *rule.Verdict) {
	holders, held := q.holding(cause.HostPortConflict)
	var ports []string
	for _, port := range schedulerutil.GetHostPorts(q.pod) {
		if number := phrase.Number(port.HostPort); !slices.Contains(ports, number) {
			ports = append(ports, number)
		}
	}
	switch {
	case len(holders) > 0:
		v.SetSummary("%s is taken by %s", q.blocker.Key, held)
		if other := q.WorkloadRef(holders[0]); other != q.author {
			v.Culprit = other
		}
	case len(ports) > 0:
		v.SetSummary("host port %s is taken on %s", phrase.Either(ports), q.where())
	default:
		v.SetSummary("a host port that it needs is taken on %s", q.where())
	}
	if q.pod.Spec.HostNetwork {
		v.AddDetail("it uses the host's network, so each of its container ports is a host port")
	}
	if !q.ownPods(v, holders) {
		other := "the pod that holds it"
		if v.Culprit.Name != "" {
			other = v.Culprit.String()
		}
		v.AddFix(finding.Restarts, "give %s another host port, or remove %s if both do the same job", q.author, other).WithAction(finding.ChangeHostPort)
	}
	v.AddFix(finding.Restarts, "drop the host port from %s and reach it through a Service", q.author).WithAction(finding.DropHostPort)
}

func (q *inquiry) spread(v *rule.Verdict) {
	s, key := q.blocker.Spread, "its topology key"
	if s != nil {
		key = s.TopologyKey
	} else if i := slices.IndexFunc(q.pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == corev1.DoNotSchedule
	}); i >= 0 {
		key = q.pod.Spec.TopologySpreadConstraints[i].TopologyKey
	}
	switch {
	case q.blocker.Sign == message.LabelMissing || (s == nil && q.reason.Sign == message.LabelMissing):
		v.SetSummary("it must be spread over %s, a label that %s %s not have", key, q.where(), q.agree("does", "do"))
		v.AddFix(finding.Restarts, "have the nodes' owners label them with %s, or use a topologyKey that they have in %s", key, q.author)
		v.AddFix(finding.Restarts, "set whenUnsatisfiable: ScheduleAnyway in %s", q.author).WithAction(finding.RelaxSpread)
		return
	case s == nil:
		v.SetSummary("on %s it would break its spread constraint over %s", q.where(), key)
		if q.word.says(cause.UntoleratedTaint) || q.word.says(cause.NodeUnavailable) || q.word.says(cause.NodeCordoned) {
			q.emptyDomains(v, "the tainted or cordoned nodes")
		}
	default:
		q.skew(v, s)
	}
	v.AddFix(finding.Restarts, "set whenUnsatisfiable: ScheduleAnyway, or a larger maxSkew, in %s", q.author).WithAction(finding.RelaxSpread)
}

func (q *inquiry) skew(v *rule.Verdict, s *placement.Spread) {
	v.SetSummary("on %s the skew over %s would be %d, and at most %d is allowed", q.where(), s.TopologyKey, s.Skew(q.blocked[0].Labels[s.TopologyKey]), s.MaxSkew)
	var counts []string
	for _, domain := range slices.SortedFunc(maps.Keys(s.Counts), s.Compare) {
		counts = append(counts, fmt.Sprintf("%s has %d", domain, s.Counts[domain]))
	}
	v.AddDetail("of the pods with %s, %s", placement.SelectorText(s.LabelSelector), phrase.List(counts, 8))
	if s.TooFewDomains() {
		v.AddDetail("minDomains is %d and there %s only %d, so the skew is measured from zero", *s.MinDomains, phrase.Plural(len(s.Counts), "is", "are"), len(s.Counts))
		v.AddFix(finding.Safe, "add a node with another %s, or lower minDomains", s.TopologyKey)
		return
	}
	emptiest := q.result.Where(func(n placement.Node) bool {
		count, counted := s.Counts[n.Labels[s.TopologyKey]]
		return counted && count == s.Floor && n.Meant && !n.Fits()
	})
	if len(emptiest) == 0 {
		return
	}
	n := emptiest[0]
	v.AddDetail("it would have to go to %s, where %s is blocked: %s", n.Labels[s.TopologyKey], n.Name, n.Blockers[0].Detail)
	if n.Blockers[0].Taint != nil {
		q.emptyDomains(v, names(emptiest))
	}
}

func (q *inquiry) emptyDomains(v *rule.Verdict, nodes string) {
	v.AddDetail("the constraint still counts %s as having too few pods, although the pod cannot go there", nodes)
	v.AddFix(finding.Restarts, "set nodeTaintsPolicy: Honor on the constraint in %s, so that such nodes do not count", q.author).WithAction(finding.RelaxSpread)
}
