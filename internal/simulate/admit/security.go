package admit

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	psaapi "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

var securityChecks = sync.OnceValues(func() (policy.Evaluator, error) { return policy.NewEvaluator(policy.DefaultChecks(), nil) })

// Enforced returns the Pod Security level that a namespace's labels enforce.
func Enforced(namespace *corev1.Namespace) psaapi.LevelVersion {
	privileged := psaapi.LevelVersion{Level: psaapi.LevelPrivileged, Version: psaapi.LatestVersion()}
	levels, _ := psaapi.PolicyToEvaluate(namespace.Labels, psaapi.Policy{Enforce: privileged, Audit: privileged, Warn: privileged})
	return levels.Enforce
}

// Violations returns what the pod has that the level forbids, or nothing.
func Violations(level psaapi.LevelVersion, pod *corev1.Pod) string {
	checks, err := securityChecks()
	if err != nil {
		return ""
	}
	result := policy.AggregateCheckResults(checks.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec))
	return result.ForbiddenDetail()
}

func checkPodSecurity(s *snapshot.Snapshot, pod *corev1.Pod) error {
	namespace := s.Namespaces.Get("", pod.Namespace)
	if namespace == nil {
		return nil
	}
	level := Enforced(namespace)
	if violations := Violations(level, pod); violations != "" {
		return fmt.Errorf("violates PodSecurity %q: %s", level, violations)
	}
	return nil
}
