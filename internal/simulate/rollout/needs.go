package rollout

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// Needs lists what a simulation of the workload, or bare pod, reads. It grows as the snapshot does.
func Needs(s *snapshot.Snapshot, workload kube.Object) []snapshot.Need {
	template := kube.TemplateOf(workload)
	if template == nil {
		return nil
	}
	namespace := workload.GetNamespace()
	pod := &corev1.Pod{Spec: template.Spec}
	pod.Namespace = namespace

	needs := append(admit.Needs(pod), snapshot.List(snapshot.Nodes, ""), snapshot.List(snapshot.PriorityClasses, ""))
	// Under a quota, any other workload may compete.
	hasQuota := len(s.Quotas.In(namespace)) > 0
	for _, kind := range snapshot.WorkloadKinds {
		if hasQuota || kind == snapshot.ReplicaSets || kind == snapshot.Jobs {
			needs = append(needs, snapshot.List(kind, namespace))
		}
	}
	if len(s.Nodes.All()) > 0 {
		needs = append(needs, placement.Needs(s, pod)...)
	} else {
		needs = append(needs, snapshot.List(snapshot.Pods, namespace))
	}
	if placement.SelectsNamespaces(pod) {
		needs = append(needs, snapshot.List(snapshot.Namespaces, ""))
	}
	if len(kube.PVCsOf(pod)) > 0 || hasPVCTemplates(workload) {
		needs = append(needs,
			snapshot.List(snapshot.PVCs, namespace),
			snapshot.List(snapshot.PVs, ""),
			snapshot.List(snapshot.StorageClasses, ""),
			snapshot.List(snapshot.CSIDrivers, "").IfAvailable(),
		)
	}
	for _, ref := range kube.ConfigReferences(pod) {
		needs = append(needs, snapshot.NeedConfig(ref))
	}
	return needs
}

func hasPVCTemplates(workload kube.Object) bool {
	set, ok := workload.(*appsv1.StatefulSet)
	return ok && len(set.Spec.VolumeClaimTemplates) > 0
}
