package kube

import (
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Unit writes amounts of one resource in sentences, so that all those of a comparison have the same unit.
type Unit struct {
	name corev1.ResourceName
	// size is how many of the scheduler's units make one of this.
	size   int64
	suffix string
}

// UnitOf returns the unit in which an amount is usually written. Pass the amount that the user wrote, such as a request.
func UnitOf(name corev1.ResourceName, amount int64) Unit {
	switch {
	case name == corev1.ResourceCPU && amount%1000 == 0:
		return Unit{name: name, size: 1000}
	case name == corev1.ResourceCPU:
		return Unit{name: name, size: 1, suffix: "m"}
	case isBytes(name):
		suffix := strings.TrimLeft(formatBytes(amount), "0123456789.")
		one := resource.MustParse("1" + suffix)
		if suffix != "" {
			return Unit{name: name, size: one.Value(), suffix: suffix}
		}
		return Unit{name: name, size: 1 << 20, suffix: "Mi"}
	}
	return Unit{name: name, size: 1}
}

// Number writes an amount without the resource's name: "63.6", "600m", "1.5Gi".
// It keeps two decimals, or as many as an amount needs so as not to read as zero.
func (u Unit) Number(amount int64) string {
	value := float64(amount) / float64(u.size)
	decimals := 2
	if value != 0 {
		decimals = max(decimals, 1-int(math.Floor(math.Log10(math.Abs(value)))))
	}
	if u.name == corev1.ResourceCPU {
		decimals = 3
	}
	digits := strconv.FormatFloat(value, 'f', decimals, 64)
	return strings.TrimSuffix(strings.TrimRight(digits, "0"), ".") + u.suffix
}

// Short writes an amount for a sentence that has already named the resource: "2 CPUs", "600m CPU", "1.5Gi", "2".
func (u Unit) Short(amount int64) string {
	switch {
	case u.name != corev1.ResourceCPU:
		return u.Number(amount)
	case u.suffix != "" || amount == u.size:
		return u.Number(amount) + " CPU"
	}
	return u.Number(amount) + " CPUs"
}

// Long writes an amount with its resource: "2 CPUs", "600m CPU", "1.5Gi of memory", "2 nvidia.com/gpu".
func (u Unit) Long(amount int64) string {
	switch {
	case u.name == corev1.ResourceCPU:
		return u.Short(amount)
	case isBytes(u.name):
		return u.Number(amount) + " of " + string(u.name)
	}
	return u.Number(amount) + " " + string(u.name)
}

// ResourceTitle names a resource in a sentence: "CPU", "memory", "nvidia.com/gpu".
func ResourceTitle(name corev1.ResourceName) string {
	if name == corev1.ResourceCPU {
		return "CPU"
	}
	return string(name)
}
