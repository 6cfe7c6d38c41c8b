package kube

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Units converts a quantity to what the scheduler counts in: millicores for CPU, else whole units.
func Units(name corev1.ResourceName, q resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

// Quantity writes a number of the scheduler's units as a manifest would: "600m", "1536Mi", "2". A sentence uses a Unit instead.
func Quantity(name corev1.ResourceName, units int64) string {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(units, resource.DecimalSI).String()
	case isBytes(name):
		return formatBytes(units)
	}
	return strconv.FormatInt(units, 10)
}

// formatBytes is exact for the amounts that people write, and rounds those that nodes report.
func formatBytes(n int64) string {
	const mi, gi = 1 << 20, 1 << 30
	switch {
	case n < mi || n%gi == 0 || (n%mi == 0 && n < 10*gi):
		return resource.NewQuantity(n, resource.BinarySI).String()
	case n%1_000_000 == 0:
		return resource.NewQuantity(n, resource.DecimalSI).String()
	case n < 10*gi:
		return fmt.Sprintf("%.0fMi", float64(n)/mi)
	}
	return fmt.Sprintf("%.1fGi", float64(n)/gi)
}

func isBytes(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourceStorage:
		return true
	}
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}
