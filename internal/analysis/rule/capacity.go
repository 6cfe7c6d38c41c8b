package rule

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// Measure records a shortage, in the scheduler's units. Those beyond finding.MaxCapacities are dropped, so the nearest go first.
func (v *Verdict) Measure(of finding.Ref, name corev1.ResourceName, requested, used, total int64) {
	if len(v.Capacity) == finding.MaxCapacities {
		return
	}
	unit := kube.QuotaResource(name)
	amount := func(units int64) finding.Amount {
		a := finding.Amount{Value: float64(units), Text: kube.Quantity(unit, units)}
		if unit == corev1.ResourceCPU {
			a.Value /= 1000
		}
		return a
	}
	v.Capacity = append(v.Capacity, finding.Capacity{
		Of: of, Resource: string(name), Total: amount(total), Used: amount(used), Free: amount(max(0, total-used)),
		Requested: amount(requested), Short: amount(requested - (total - used)),
	})
}

// MeasureQuota is Measure for an entry of a ResourceQuota.
func (v *Verdict) MeasureQuota(of finding.Ref, name corev1.ResourceName, requested, used, hard resource.Quantity) {
	unit := kube.QuotaResource(name)
	v.Measure(of, name, kube.Units(unit, requested), kube.Units(unit, used), kube.Units(unit, hard))
}
