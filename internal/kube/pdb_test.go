package kube_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/kube"
)

func TestBlockingPDBs(t *testing.T) {
	type pdbs = []*policyv1.PodDisruptionBudget
	web := map[string]string{"app": "web"}
	// pdb wants 2 of its 3 pods to be healthy.
	pdb := func(name string, healthy int32, edits ...func(*policyv1.PodDisruptionBudget)) *policyv1.PodDisruptionBudget {
		b := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		b.Spec.Selector = &metav1.LabelSelector{MatchLabels: web}
		b.Status = policyv1.PodDisruptionBudgetStatus{
			ExpectedPods: 3, DesiredHealthy: 2, CurrentHealthy: healthy, DisruptionsAllowed: max(0, healthy-2),
		}
		for _, edit := range edits {
			edit(b)
		}
		return b
	}
	alwaysAllow := func(b *policyv1.PodDisruptionBudget) { b.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) }
	outOfDate := func(b *policyv1.PodDisruptionBudget) { b.Generation = 2 }
	elsewhere := func(b *policyv1.PodDisruptionBudget) { b.Namespace = "other" }
	noSelector := func(b *policyv1.PodDisruptionBudget) { b.Spec.Selector = nil }
	for name, test := range map[string]struct {
		pdbs    pdbs
		phase   corev1.PodPhase
		unready bool
		change  int32
		want    string
	}{
		"a disruption is left":              {pdbs: pdbs{pdb("a", 3)}},
		"none is left":                      {pdbs: pdbs{pdb("a", 2)}, want: "a"},
		"another pod has been evicted":      {pdbs: pdbs{pdb("a", 3)}, change: -1, want: "a"},
		"a replacement has become ready":    {pdbs: pdbs{pdb("a", 2)}, change: 1},
		"two cover the pod":                 {pdbs: pdbs{pdb("a", 3), pdb("b", 3)}, want: "a b"},
		"none covers the pod":               {pdbs: pdbs{pdb("a", 2, elsewhere), pdb("b", 2, noSelector)}},
		"the pod is Pending":                {pdbs: pdbs{pdb("a", 0)}, phase: corev1.PodPending, unready: true},
		"unready, with enough healthy pods": {pdbs: pdbs{pdb("a", 2)}, unready: true},
		"unready, with too few":             {pdbs: pdbs{pdb("a", 1)}, unready: true, want: "a"},
		"unready, with AlwaysAllow":         {pdbs: pdbs{pdb("a", 1, alwaysAllow)}, unready: true},
		"the status is out of date":         {pdbs: pdbs{pdb("a", 3, outOfDate)}, want: "a"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Labels: web}, Status: corev1.PodStatus{Phase: test.phase}}
			blocking := kube.BlockingPDBs(test.pdbs, pod, !test.unready, func(*policyv1.PodDisruptionBudget) int32 { return test.change })
			if got := strings.Join(kube.Names(blocking), " "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
