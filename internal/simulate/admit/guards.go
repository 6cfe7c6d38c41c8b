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

// Guards names the webhooks and policies that can refuse new pods in a namespace. They cannot be simulated.
func Guards(s *snapshot.Snapshot, namespace string) []string {
	return guardsOf(s, requestFor(snapshot.Pods.Resource(), namespace, admissionv1.Create))
}

// WriteGuards names those that can refuse to create or update the object.
func WriteGuards(s *snapshot.Snapshot, object kube.Object) []string {
	return guardsOf(s, requestFor(snapshot.ResourceOf(object), object.GetNamespace(), admissionv1.Create, admissionv1.Update))
}

// EvictionGuards names the webhooks that can refuse evictions in a namespace.
func EvictionGuards(s *snapshot.Snapshot, namespace string) (names []string) {
	eviction := request{namespace: namespace, resources: []string{"pods/eviction"}, operations: []admissionv1.OperationType{admissionv1.Create}}
	for _, configuration := range s.ValidatingWebhooks.All() {
		for _, w := range configuration.Webhooks {
			if eviction.matches(s, w.NamespaceSelector, w.Rules) {
				names = append(names, w.Name)
			}
		}
	}
	return names
}

func guardsOf(s *snapshot.Snapshot, r request) (names []string) {
	add := func(name string, matches bool) {
		if matches && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, configuration := range s.MutatingWebhooks.All() {
		for _, w := range configuration.Webhooks {
			add("webhook "+w.Name, r.matches(s, w.NamespaceSelector, w.Rules))
		}
	}
	for _, configuration := range s.ValidatingWebhooks.All() {
		for _, w := range configuration.Webhooks {
			add("webhook "+w.Name, r.matches(s, w.NamespaceSelector, w.Rules))
		}
	}
	for _, binding := range s.PolicyBindings.All() {
		add("policy "+binding.Spec.PolicyName, r.canBeDeniedBy(s, binding))
	}
	return names
}

// request is as much of an API request as the rules of webhooks and policies select by.
type request struct {
	namespace, group string
	// resources are the names and wildcards by which a rule can select the resource.
	resources  []string
	operations []admissionv1.OperationType
}

func requestFor(resource *snapshot.Resource, namespace string, operations ...admissionv1.OperationType) request {
	name := string(resource.Kind)
	return request{namespace: namespace, group: resource.Group, resources: []string{name, name + "/*", "*", "*/*"}, operations: operations}
}

func (r request) matches(s *snapshot.Snapshot, namespaces *metav1.LabelSelector, rules []admissionv1.RuleWithOperations) bool {
	return r.mayBeIn(s, namespaces) && slices.ContainsFunc(rules, r.matchesRule)
}

func (r request) matchesRule(rule admissionv1.RuleWithOperations) bool {
	operation := containsAny(rule.Operations, admissionv1.OperationAll) || containsAny(rule.Operations, r.operations...)
	return operation && containsAny(rule.APIGroups, r.group, "*") && containsAny(rule.Resources, r.resources...)
}

func containsAny[T comparable](items []T, wanted ...T) bool {
	return slices.ContainsFunc(items, func(item T) bool { return slices.Contains(wanted, item) })
}

// mayBeIn is true unless the request's namespace is known not to match the selector.
func (r request) mayBeIn(s *snapshot.Snapshot, selector *metav1.LabelSelector) bool {
	namespace := s.Namespaces.Get("", r.namespace)
	if selector == nil || namespace == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err != nil || parsed.Matches(labels.Set(namespace.Labels))
}

func (r request) canBeDeniedBy(s *snapshot.Snapshot, binding *admissionv1.ValidatingAdmissionPolicyBinding) bool {
	if !slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny) {
		return false
	}
	if match := binding.Spec.MatchResources; match != nil && !r.mayBeIn(s, match.NamespaceSelector) {
		return false
	}
	policy := s.Policies.Get("", binding.Spec.PolicyName)
	if policy == nil || policy.Spec.MatchConstraints == nil {
		return false
	}
	constraints := policy.Spec.MatchConstraints
	matchesRule := func(rule admissionv1.NamedRuleWithOperations) bool { return r.matchesRule(rule.RuleWithOperations) }
	return r.mayBeIn(s, constraints.NamespaceSelector) && slices.ContainsFunc(constraints.ResourceRules, matchesRule)
}
