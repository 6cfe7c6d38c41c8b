package admit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// PluginState says whether the API server runs an admission plugin that is off by default. No API says so, but existing pods show it.
type PluginState int

const (
	// PluginUnknown means that no pod shows it either way.
	PluginUnknown PluginState = iota
	// PluginMaybeOn means that a pod has what the plugin adds, and the evidence lacks that pod's template.
	PluginMaybeOn
	// PluginOn means that a pod has what the plugin adds, and its template does not.
	PluginOn
	// PluginOff means that a pod lacks what the plugin would have added.
	PluginOff
)

// ExtendedTolerations returns what the ExtendedResourceToleration plugin adds to a pod: for each
// extended resource that it requests, a toleration of the NoSchedule taint with that name.
func ExtendedTolerations(pod *corev1.Pod) (tolerations []corev1.Toleration) {
	for _, c := range kube.Containers(pod) {
		for _, name := range kube.ResourceNames(c.Resources.Requests) {
			toleration := corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
			if corehelpers.IsExtendedResourceName(name) && !hasToleration(tolerations, toleration) {
				tolerations = append(tolerations, toleration)
			}
		}
	}
	return tolerations
}

func hasToleration(tolerations []corev1.Toleration, wanted corev1.Toleration) bool {
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&wanted) })
}

// ExtendedTolerationPlugin tells from the pods that request extended resources whether ExtendedResourceToleration runs.
func ExtendedTolerationPlugin(s *snapshot.Snapshot) PluginState {
	state := PluginUnknown
	for _, node := range s.Nodes.All() {
		if !slices.ContainsFunc(kube.ResourceNames(node.Status.Allocatable), corehelpers.IsExtendedResourceName) {
			continue
		}
		for _, pod := range s.PodsOn(node.Name) {
			switch shown := stateShownBy(s, pod); shown {
			case PluginOn, PluginOff:
				return shown
			case PluginMaybeOn:
				state = shown
			}
		}
	}
	return state
}

func stateShownBy(s *snapshot.Snapshot, pod *corev1.Pod) PluginState {
	added := ExtendedTolerations(pod)
	if len(added) == 0 || !s.Shows(pod, snapshot.Tolerations) {
		return PluginUnknown
	}
	if !hasToleration(pod.Spec.Tolerations, added[0]) {
		return PluginOff
	}
	for _, owner := range s.Lineage(pod)[1:] {
		w, known := kube.WorkloadOf(owner.Object)
		if !known || !s.Shows(w.Object, snapshot.Spec) {
			continue
		}
		if hasToleration(w.Template.Spec.Tolerations, added[0]) {
			return PluginUnknown
		}
		return PluginOn
	}
	return PluginMaybeOn
}

// applyExtendedTolerations is the ExtendedResourceToleration plugin, where that is known to run.
func applyExtendedTolerations(s *snapshot.Snapshot, pod *corev1.Pod) error {
	alreadySet := func(t corev1.Toleration) bool { return hasToleration(pod.Spec.Tolerations, t) }
	added := slices.DeleteFunc(ExtendedTolerations(pod), alreadySet)
	if len(added) > 0 && ExtendedTolerationPlugin(s) == PluginOn {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, added...)
	}
	return nil
}
