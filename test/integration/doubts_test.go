package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/api/finding"
)

func TestAFixSaysWhatItCannotVouchFor(t *testing.T) {
	large := requests("cpu: 2500m")
	for name, tt := range map[string]struct {
		stuck    []string
		cause    string
		verified bool
		says     string
	}{
		"a finalizer would hold up the command": {[]string{strings.Replace(job("once", large), "spec:", "metadata: {finalizers: [example.test/hook]}, spec:", 1)},
			"InsufficientResources", false, "finalizer example.test/hook, which holds up the deletion of Job"},
		"a policy has a say about the workload": {[]string{
			deployment("web", 1, large),
			`admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy $NS: spec: {validations: [{expression: "true"}], matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
			  resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]}}`,
			"admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding $NS: spec: {policyName: $NS, validationActions: [Deny]}",
		}, "InsufficientResources", true, "policy $NS allows the change to Deployment"},
		"an autoscaler may add replicas": {[]string{deployment("web", 1, large), autoscaler(1, 4)}, "InsufficientResources", true, "the HorizontalPodAutoscaler keeps Deployment $NS/web at 1 replica"},
		"a ConfigMap would be missing next": {[]string{deployment("web", 1, "nodeSelector: {kubernetes.io/os: linnux}, "+mountsConfigMap("settings"))},
			"NodeSelectorMismatch", false, `The pods also need ConfigMap "settings"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.set(scene{nodes: two, stuck: tt.stuck})
			fixes := s.stuckFinding(tt.cause).Fixes
			if !slices.ContainsFunc(fixes, func(f finding.Fix) bool {
				return len(f.Commands) > 0 && f.Verified == tt.verified && strings.Contains(f.Outcome, s.expand(tt.says))
			}) {
				t.Errorf("want a fix with verified=%v that says %q, got %+v", tt.verified, tt.says, fixes)
			}
		})
	}
}
