package admit

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// GuardKinds are the kinds that Guards reads.
var GuardKinds = []snapshot.Kind{snapshot.MutatingWebhooks, snapshot.ValidatingWebhooks, snapshot.PolicyBindings, snapshot.Policies}

// GuardNeeds lists what Guards reads. It grows as the snapshot does.
func GuardNeeds(s *snapshot.Snapshot) (needs []snapshot.Need) {
	for _, kind := range GuardKinds {
		if kind != snapshot.Policies || len(s.PolicyBindings.All()) > 0 {
			needs = append(needs, snapshot.List(kind, "").IfAvailable())
		}
	}
	return needs
}

// Guards names the webhooks and policies that have a say about new pods in a namespace, and that cannot be replayed.
func Guards(s *snapshot.Snapshot, namespace string) []string {
	return guards(s, namespace, func(rules []admissionv1.RuleWithOperations) bool {
		return covers(rules, snapshot.Pods.Resource(), admissionv1.Create)
	})
}

// WriteGuards names those that have a say about creating or changing the object.
func WriteGuards(s *snapshot.Snapshot, object kube.Object) []string {
	return guards(s, object.GetNamespace(), func(rules []admissionv1.RuleWithOperations) bool {
		return covers(rules, snapshot.ResourceOf(object), admissionv1.Create, admissionv1.Update)
	})
}

func guards(s *snapshot.Snapshot, namespace string, matter func([]admissionv1.RuleWithOperations) bool) (names []string) {
	applies := func(selector *metav1.LabelSelector) bool { return selects(s, selector, namespace) }
	note := func(name string, selector *metav1.LabelSelector, rules []admissionv1.RuleWithOperations) {
		if applies(selector) && matter(rules) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, configuration := range s.MutatingWebhooks.All() {
		for _, w := range configuration.Webhooks {
			note("webhook "+w.Name, w.NamespaceSelector, w.Rules)
		}
	}
	for _, configuration := range s.ValidatingWebhooks.All() {
		for _, w := range configuration.Webhooks {
			note("webhook "+w.Name, w.NamespaceSelector, w.Rules)
		}
	}
	for _, binding := range s.PolicyBindings.All() {
		policy, match := s.Policies.Get("", binding.Spec.PolicyName), binding.Spec.MatchResources
		if policy == nil || policy.Spec.MatchConstraints == nil || !slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny) || (match != nil && !applies(match.NamespaceSelector)) {
			continue
		}
		for _, rule := range policy.Spec.MatchConstraints.ResourceRules {
			note("policy "+policy.Name, policy.Spec.MatchConstraints.NamespaceSelector, []admissionv1.RuleWithOperations{rule.RuleWithOperations})
		}
	}
	return names
}

// EvictionGuards names the webhooks that have a say about evictions in a namespace.
func EvictionGuards(s *snapshot.Snapshot, namespace string) (names []string) {
	for _, configuration := range s.ValidatingWebhooks.All() {
		for _, w := range configuration.Webhooks {
			if selects(s, w.NamespaceSelector, namespace) && mentions(w.Rules, "", []string{"pods/eviction"}, admissionv1.Create) {
				names = append(names, w.Name)
			}
		}
	}
	return names
}

// selects is true unless the namespace is known not to match.
func selects(s *snapshot.Snapshot, selector *metav1.LabelSelector, namespace string) bool {
	ns := s.Namespaces.Get("", namespace)
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || ns == nil || err != nil || parsed.Matches(labels.Set(ns.Labels))
}

func covers(rules []admissionv1.RuleWithOperations, r *snapshot.Resource, operations ...admissionv1.OperationType) bool {
	return mentions(rules, r.Group, []string{string(r.Kind), string(r.Kind) + "/*", "*", "*/*"}, operations...)
}

// mentions is true if a rule is about one of the operations, on a resource of the group that it calls by one of the names.
func mentions(rules []admissionv1.RuleWithOperations, group string, names []string, operations ...admissionv1.OperationType) bool {
	return slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
		return slices.ContainsFunc(rule.Operations, func(o admissionv1.OperationType) bool {
			return o == admissionv1.OperationAll || slices.Contains(operations, o)
		}) &&
			(slices.Contains(rule.APIGroups, group) || slices.Contains(rule.APIGroups, "*")) &&
			slices.ContainsFunc(rule.Resources, func(r string) bool { return slices.Contains(names, r) })
	})
}
