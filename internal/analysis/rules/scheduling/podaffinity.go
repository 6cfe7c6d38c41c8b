package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/analysis/rules/scheduling/pending"
	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// blockingTerm returns the term that the filter blamed, or else the first of these. It is nil if there is neither.
func blockingTerm(s *pending.State, terms []corev1.PodAffinityTerm) *corev1.PodAffinityTerm {
	if s.Blocker.Term == nil && len(terms) > 0 {
		return &terms[0]
	}
	return s.Blocker.Term
}

func explainPodAffinity(s *pending.State, v *rule.Verdict) {
	term := blockingTerm(s, fwk.GetPodAffinityTerms(s.Pod.Spec.Affinity))
	if term == nil {
		v.SetSummary("the pod's podAffinity requires another pod nearby, and there is none on %s", s.Where())
		v.AddFix(finding.Restarts, "start the pod that it needs, or correct the podAffinity of %s", s.Owner)
		return
	}
	if s.Blocker.Sign == message.LabelMissing {
		v.SetSummary("the pod's podAffinity has topologyKey %s, a label that %s %s not have", term.TopologyKey, s.Where(), s.Plural("does", "do"))
		v.AddFix(finding.Restarts, "in %s, use a topologyKey that the nodes have, such as %s", s.Owner, corev1.LabelHostname).
			WithAction(finding.RelaxAffinity)
		return
	}
	wanted := placement.SelectorText(term.LabelSelector)
	v.SetSummary("the pod must run %s as a pod with %s, and no eligible node has one", placement.Within(term.TopologyKey), wanted)
	if s.Result != nil {
		locateWantedPods(s, v, *term)
	} else if other := matchOnlyInOtherNamespace(s, *term); other != nil {
		explainOtherNamespace(s, v, other)
	}
	v.AddFix(finding.Safe, "start a pod with %s on a node that both pods can use", wanted)
	v.AddFix(finding.Restarts, "correct the podAffinity of %s, or make it preferred", s.Owner).WithAction(finding.RelaxAffinity)
}

// locateWantedPods says where the pods are that an affinity term selects.
func locateWantedPods(s *pending.State, v *rule.Verdict, term corev1.PodAffinityTerm) {
	cluster, err := s.Placement()
	if err != nil {
		return
	}
	anywhere := term
	anywhere.Namespaces = nil
	anywhere.NamespaceSelector = placement.AnyNamespace
	matches := cluster.Matcher(s.Pod, term)
	matchesAnywhere := cluster.Matcher(s.Pod, anywhere)
	var elsewhere *corev1.Pod
	for _, other := range s.CandidatePods(term.LabelSelector) {
		unscheduled := other.Spec.NodeName == ""
		if kube.PodFinished(other) || (unscheduled && s.WorkloadRef(other) == s.Owner) {
			continue
		}
		switch {
		case unscheduled && matches(other):
			v.AddDetail("pod %s has those labels, but is not scheduled either", other.Name)
			v.Behind = append(v.Behind, snapshot.RefOf(other))
			return
		case matches(other):
			v.AddDetail("pod %s has those labels and runs on %s, where this pod cannot run", other.Name, other.Spec.NodeName)
			return
		case elsewhere == nil && matchesAnywhere(other):
			elsewhere = other
		}
	}
	switch {
	case elsewhere != nil:
		explainOtherNamespace(s, v, elsewhere)
	case s.Pods.Known(s.Pod.Namespace) && neighbourLabelsKnown(s):
		v.AddDetail("no pod has those labels")
	}
}

// matchOnlyInOtherNamespace returns a pod that a term for the pod's own namespace would select in another.
// It is nil if the term selects a known pod in its own.
func matchOnlyInOtherNamespace(s *pending.State, term corev1.PodAffinityTerm) (first *corev1.Pod) {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil || len(term.Namespaces) > 0 || term.NamespaceSelector != nil {
		return nil
	}
	for _, other := range s.CandidatePods(term.LabelSelector) {
		matches := len(other.Labels) > 0 && selector.Matches(labels.Set(other.Labels))
		if !matches || kube.PodFinished(other) {
			continue
		}
		if other.Namespace == s.Pod.Namespace {
			return nil
		}
		first = cmp.Or(first, other)
	}
	return first
}

// neighbourLabelsKnown is true if the evidence shows the labels of the other workloads' pods in the namespace.
func neighbourLabelsKnown(s *pending.State) bool {
	return !slices.ContainsFunc(s.Pods.In(s.Pod.Namespace), func(other *corev1.Pod) bool {
		return !s.Shows(other, snapshot.Labels) && s.WorkloadRef(other) != s.Owner
	})
}

func explainOtherNamespace(s *pending.State, v *rule.Verdict, match *corev1.Pod) {
	v.AddDetail("pod %s/%s has those labels, but the affinity term does not cover that namespace", match.Namespace, match.Name)
	if !neighbourLabelsKnown(s) {
		v.AddDetail("the input does not show the labels of all the pods in this pod's own namespace")
		v.ToConfirm(s.Kubectl.Command(s.Pod.Namespace, "get", "pods", "-o", "wide", "--show-labels"))
		return
	}
	v.AddFix(finding.Restarts, "add namespaces: [%s] to the affinity term of %s", match.Namespace, s.Owner).WithAction(finding.CorrectName)
}

func explainPodAntiAffinity(s *pending.State, v *rule.Verdict) {
	conflicts := conflictingPods(s, cause.PodAntiAffinityConflict)
	term := blockingTerm(s, fwk.GetPodAntiAffinityTerms(s.Pod.Spec.Affinity))
	theirs := s.Blocker.Sign == message.OthersAntiAffinity || (len(conflicts) == 0 && s.Reason.Sign == message.OthersAntiAffinity)
	termOwner := s.Owner.String()
	switch {
	case theirs && len(conflicts) > 0:
		v.Culprit = s.WorkloadRef(conflicts[0])
		termOwner = v.Culprit.String()
		v.SetSummary("the anti-affinity of %s keeps away pods with %s", listPods(s, conflicts), placement.SelectorText(term.LabelSelector))
	case theirs:
		termOwner = "the pods that are there"
		v.SetSummary("the anti-affinity of pods that are already running keeps the pod off %s", s.Where())
	case term != nil:
		v.SetSummary("the pod must not run %s as a pod with %s, which rules out %s",
			placement.Within(term.TopologyKey), placement.SelectorText(term.LabelSelector), s.Where())
		if len(conflicts) > 0 {
			v.AddDetail("its anti-affinity conflicts with %s", listPods(s, conflicts))
		}
	default:
		v.SetSummary("the pod's required anti-affinity rules out %s", s.Where())
	}
	if s.Reason.Sign == message.EitherAffinity && len(conflicts) == 0 {
		v.LimitConfidence(finding.Possible)
		v.AddDetail("this version of the scheduler uses the same message for pod affinity and anti-affinity")
	}
	if !explainOwnReplicas(s, v, conflicts) {
		if theirs {
			v.AddFix(finding.Restarts, "if %s is not meant to have the labels that they keep away, change its labels", s.Owner)
		}
		v.AddFix(finding.Safe, "add a node").WithAction(finding.AddNode)
	}
	v.AddFix(finding.Restarts, "make the anti-affinity of %s preferred, not required", termOwner).WithAction(finding.RelaxAffinity)
}
