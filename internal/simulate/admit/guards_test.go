package admit

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestGuards(t *testing.T) {
	const createPods = `rules: [{apiGroups: [""], resources: [pods], operations: [CREATE]}]`
	tests := []struct {
		name, webhook   string
		pods, evictions bool
	}{
		{"pod creation", createPods, true, false},
		{"wildcards", `rules: [{apiGroups: ["*"], resources: ["*"], operations: ["*"]}]`, true, false},
		{"another group", `rules: [{apiGroups: [apps], resources: ["*"], operations: [CREATE]}]`, false, false},
		{"another operation", `rules: [{apiGroups: [""], resources: [pods], operations: [DELETE]}]`, false, false},
		{"evictions", `rules: [{apiGroups: [""], resources: [pods/eviction], operations: [CREATE]}]`, false, true},
		{"a selected namespace", createPods + ", namespaceSelector: {matchLabels: {team: shop}}", true, false},
		{"another namespace", createPods + ", namespaceSelector: {matchLabels: {team: ops}}", false, false},
	}
	for _, test := range tests {
		s := snapshotOf(
			fromYAML[corev1.Namespace](t, "metadata: {name: shop, labels: {team: shop}}"),
			fromYAML[admissionv1.ValidatingWebhookConfiguration](t, "{metadata: {name: guard}, webhooks: [{name: guard.test, "+test.webhook+"}]}"),
		)
		pods := slices.Equal(Guards(s, "shop"), []string{"webhook guard.test"})
		evictions := slices.Equal(EvictionGuards(s, "shop"), []string{"guard.test"})
		if pods != test.pods || evictions != test.evictions {
			t.Errorf("%s: guards pods %t and evictions %t, want %t and %t", test.name, pods, evictions, test.pods, test.evictions)
		}
	}
}
