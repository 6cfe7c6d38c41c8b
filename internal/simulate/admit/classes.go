package admit

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelpers "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// applyPriority is the Priority plugin. A pod may state its priority or preemption policy only if its class gives the same.
func applyPriority(s *snapshot.Snapshot, pod *corev1.Pod) error {
	spec := &pod.Spec
	class := priorityClass(s, spec.PriorityClassName)
	if class == nil {
		if s.PriorityClasses.Presence("", spec.PriorityClassName).Absent() {
			return fmt.Errorf("no PriorityClass with name %s was found", spec.PriorityClassName)
		}
		return nil
	}
	const conflict = "the %s (%v) must not be provided in pod spec; priority admission controller computed %v from the given PriorityClass name"
	policy := ptr.Deref(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	if spec.Priority != nil && *spec.Priority != class.Value {
		return fmt.Errorf(conflict, "integer value of priority", *spec.Priority, class.Value)
	}
	if spec.PreemptionPolicy != nil && *spec.PreemptionPolicy != policy {
		return fmt.Errorf(conflict, "string value of PreemptionPolicy", *spec.PreemptionPolicy, policy)
	}
	spec.PriorityClassName = class.Name
	spec.Priority = ptr.To(class.Value)
	spec.PreemptionPolicy = &policy
	return nil
}

// priorityClass returns the class that a pod with this priorityClassName gets, or nil if the evidence does not have it.
func priorityClass(s *snapshot.Snapshot, name string) *schedulingv1.PriorityClass {
	if name == "" {
		return defaultPriorityClass(s)
	}
	if class := s.PriorityClasses.Get("", name); class != nil {
		return class
	}
	// The API server itself creates these.
	for _, class := range schedulinghelpers.SystemPriorityClasses() {
		if class.Name == name {
			return class
		}
	}
	return nil
}

// defaultPriorityClass returns the lowest global default. In a cluster that has none, it returns a nameless class of priority 0.
func defaultPriorityClass(s *snapshot.Snapshot) (lowest *schedulingv1.PriorityClass) {
	for _, class := range s.PriorityClasses.All() {
		if class.GlobalDefault && (lowest == nil || class.Value < lowest.Value) {
			lowest = class
		}
	}
	if lowest == nil && s.PriorityClasses.Known("") {
		return &schedulingv1.PriorityClass{}
	}
	return lowest
}

// applyRuntimeClass is the RuntimeClass plugin. It adds the class's overhead and scheduling, and refuses a pod that contradicts them.
func applyRuntimeClass(s *snapshot.Snapshot, pod *corev1.Pod) error {
	name := ptr.Deref(pod.Spec.RuntimeClassName, "")
	if name == "" {
		return setOverhead(&pod.Spec, nil)
	}
	if s.RuntimeClasses.Presence("", name).Absent() {
		return fmt.Errorf("pod rejected: RuntimeClass %q not found", name)
	}
	class := s.RuntimeClasses.Get("", name)
	if class == nil {
		return nil
	}
	if err := setOverhead(&pod.Spec, class.Overhead); err != nil {
		return err
	}
	return setScheduling(&pod.Spec, class.Scheduling)
}

func setOverhead(spec *corev1.PodSpec, overhead *nodev1.Overhead) error {
	stated := len(spec.Overhead) > 0
	switch {
	case stated && overhead == nil:
		return errors.New("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead")
	case stated && !equality.Semantic.DeepEqual(spec.Overhead, overhead.PodFixed):
		return errors.New("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
	case overhead != nil:
		spec.Overhead = overhead.PodFixed
	}
	return nil
}

func setScheduling(spec *corev1.PodSpec, scheduling *nodev1.Scheduling) error {
	if scheduling == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(scheduling.NodeSelector)) {
		required := scheduling.NodeSelector[key]
		if own, set := spec.NodeSelector[key]; set && own != required {
			return fmt.Errorf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%s] = %s", key, required, key, own)
		}
	}
	spec.NodeSelector = labels.Merge(spec.NodeSelector, scheduling.NodeSelector)
	spec.Tolerations = append(spec.Tolerations, scheduling.Tolerations...)
	return nil
}
