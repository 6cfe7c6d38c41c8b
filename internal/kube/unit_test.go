package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestUnit(t *testing.T) {
	const mi, gi = 1 << 20, 1 << 30
	for _, c := range []struct {
		name            corev1.ResourceName
		written, amount int64
		want            string
	}{
		{corev1.ResourceCPU, 64000, 63602, "63.602 CPUs"},
		{corev1.ResourceCPU, 2000, 1000, "1 CPU"},
		{corev1.ResourceCPU, 1500, 2000, "2000m CPU"},
		{corev1.ResourceMemory, 128 * gi, 1536 * mi, "1.5Gi of memory"},
		{corev1.ResourceMemory, 128 * gi, mi, "0.00098Gi of memory"},
		{corev1.ResourceMemory, 512 * mi, 2 * gi, "2048Mi of memory"},
		{corev1.ResourceMemory, 500e6, 2e9, "2000M of memory"},
		{corev1.ResourceMemory, 0, 0, "0Mi of memory"},
		{"nvidia.com/gpu", 8, 100, "100 nvidia.com/gpu"},
	} {
		if got := UnitOf(c.name, c.written).Long(c.amount); got != c.want {
			t.Errorf("%d of %s beside %d is %q, want %q", c.amount, c.name, c.written, got, c.want)
		}
	}
}
