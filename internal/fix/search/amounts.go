package search

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/kube"
)

// Amounts in this package are in the scheduler's units: millicores for CPU, else whole units.

func quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	}
	return *resource.NewQuantity(amount, resource.BinarySI)
}

// stepOf is the step in which people write a resource, and so the least that is ever proposed. It is zero for one that cannot be divided.
func stepOf(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return 10
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return 16 << 20
	}
	return 0
}

func roundDown(amount, step int64) int64 { return amount / step * step }

func divideUp(amount, by int64) int64 { return (amount + by - 1) / by }

func requestOf(pod *corev1.Pod, name corev1.ResourceName) int64 {
	return kube.Units(name, kube.Requests(pod)[name])
}

func setResource(list *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = amount
}

// amountOf writes an amount with its resource: "2 CPUs", "7901Mi of memory".
func amountOf(name corev1.ResourceName, amount int64) string {
	if name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage {
		// Quantity rounds the odd amounts that nodes report.
		return kube.Quantity(name, amount) + " of " + string(name)
	}
	return kube.UnitOf(name, amount).Long(amount)
}

// fromTo writes a change in one unit: "from 3000m to 1900m", "from 12 to 3.9 CPUs".
// CPU takes the unit of the pod's request, like the rest of the finding. Bytes take that of the new amount, which has to be exact.
func fromTo(name corev1.ResourceName, request, from, to int64) string {
	unit := kube.UnitOf(name, to)
	if name == corev1.ResourceCPU {
		unit = kube.UnitOf(name, request)
	}
	if name == corev1.ResourceCPU && request%1000 == 0 {
		return "from " + unit.Number(from) + " to " + unit.Short(to)
	}
	return "from " + unit.Number(from) + " to " + unit.Number(to)
}
