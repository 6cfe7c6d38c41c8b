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
)

// priority is the Priority plugin. A pod may state its priority or preemption policy only if its class gives the same.
func (r *replay) priority() error {
	spec := &r.pod.Spec
	class := r.priorityClass(spec.PriorityClassName)
	if class == nil && r.PriorityClasses.Presence("", spec.PriorityClassName).Absent() {
		return fmt.Errorf("no PriorityClass with name %s was found", spec.PriorityClassName)
	}
	if class == nil {
		return nil
	}
	policy := ptr.Deref(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	if spec.Priority != nil && *spec.Priority != class.Value {
		return fmt.Errorf("the integer value of priority (%d) must not be provided in pod spec; priority admission controller computed %d from the given PriorityClass name", *spec.Priority, class.Value)
	}
	if spec.PreemptionPolicy != nil && *spec.PreemptionPolicy != policy {
		return fmt.Errorf("the string value of PreemptionPolicy (%s) must not be provided in pod spec; priority admission controller computed %s from the given PriorityClass name", *spec.PreemptionPolicy, policy)
	}
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, ptr.To(class.Value), &policy
	return nil
}

// priorityClass returns the class that a pod with this priorityClassName gets, or nil if the evidence does not have it.
func (r *replay) priorityClass(name string) *schedulingv1.PriorityClass {
	if name == "" {
		return r.defaultPriorityClass()
	}
	if class := r.PriorityClasses.Get("", name); class != nil {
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
func (r *replay) defaultPriorityClass() (lowest *schedulingv1.PriorityClass) {
	for _, class := range r.PriorityClasses.All() {
		if class.GlobalDefault && (lowest == nil || class.Value < lowest.Value) {
			lowest = class
		}
	}
	if lowest == nil && r.PriorityClasses.Known("") {
		return &schedulingv1.PriorityClass{}
	}
	return lowest
}

// runtimeClass is the RuntimeClass plugin. It adds the class's overhead and scheduling, and refuses a pod that contradicts them.
func (r *replay) runtimeClass() error {
	spec := &r.pod.Spec
	class := &nodev1.RuntimeClass{}
	if name := ptr.Deref(spec.RuntimeClassName, ""); name != "" {
		if r.RuntimeClasses.Presence("", name).Absent() {
			return fmt.Errorf("pod rejected: RuntimeClass %q not found", name)
		}
		if class = r.RuntimeClasses.Get("", name); class == nil {
			return nil
		}
	}
	if err := setOverhead(spec, class.Overhead); err != nil {
		return err
	}
	return setScheduling(spec, class.Scheduling)
}

func setOverhead(spec *corev1.PodSpec, overhead *nodev1.Overhead) error {
	switch stated := len(spec.Overhead) > 0; {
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
		if own, set := spec.NodeSelector[key]; set && own != scheduling.NodeSelector[key] {
			return fmt.Errorf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%s] = %s", key, scheduling.NodeSelector[key], key, own)
		}
	}
	spec.NodeSelector = labels.Merge(spec.NodeSelector, scheduling.NodeSelector)
	spec.Tolerations = append(spec.Tolerations, scheduling.Tolerations...)
	return nil
}
