package disruption

import (
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/kube"
)

// FinalizerController returns the workload that, going by its name, removes a finalizer of the object.
func FinalizerController(p *rule.Pass, object kube.Object, finalizer string) (kube.Workload, bool) {
	return findController(p, finalizer, managerOf(object, finalizer))
}
