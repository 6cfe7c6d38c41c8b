package rollout

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/admit"
	"github.com/whystuck/whystuck/internal/simulate/placement"
)

// imitateWebhooks gives a new pod whatever the workload's sample has beyond its template.
func (sim *simulation) imitateWebhooks(pod *corev1.Pod, w *workload) {
	if w.sample.Pod == nil {
		return
	}
	spec := &pod.Spec
	sample := &w.sample.Pod.Spec
	template := &admit.PodFrom(kube.Workload{Template: w.sample.Template}).Spec

	spec.InitContainers = sim.withInjectedContainers(w, spec.InitContainers, sample.InitContainers, template.InitContainers)
	spec.Containers = sim.withInjectedContainers(w, spec.Containers, sample.Containers, template.Containers)
	spec.NodeSelector = withInjectedKeys(spec.NodeSelector, sample.NodeSelector, template.NodeSelector)
	for _, toleration := range sample.Tolerations {
		matches := func(written corev1.Toleration) bool { return written.MatchToleration(&toleration) }
		if !slices.ContainsFunc(template.Tolerations, matches) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	if template.Affinity == nil && spec.Affinity == nil {
		spec.Affinity = sample.Affinity.DeepCopy()
	} else if !w.is("DaemonSet") && countAffinityTerms(sample) != countAffinityTerms(template) {
		sim.doubt("the affinity that admission adds to the pods of " + w.ref.String())
	}
	if len(template.TopologySpreadConstraints) == 0 && len(spec.TopologySpreadConstraints) == 0 {
		spec.TopologySpreadConstraints = sample.DeepCopy().TopologySpreadConstraints
	}
	if sample.SchedulerName != template.SchedulerName && sample.SchedulerName != "" {
		spec.SchedulerName = sample.SchedulerName
	}
	// A prediction takes it that whatever adds a gate also removes it.
	for _, gate := range sample.SchedulingGates {
		if !sim.Predicting && !slices.Contains(template.SchedulingGates, gate) {
			spec.SchedulingGates = append(spec.SchedulingGates, gate)
		}
	}
}

// withInjectedKeys adds the sample's keys that neither its template nor the new pod sets.
func withInjectedKeys[M ~map[K]V, K comparable, V any](own, sample, template M) M {
	for key, value := range sample {
		_, inTemplate := template[key]
		_, inOwn := own[key]
		if inTemplate || inOwn {
			continue
		}
		if own == nil {
			own = M{}
		}
		own[key] = value
	}
	return own
}

// withInjectedContainers adds the sample's extra containers, and the resources that its other containers were given.
func (sim *simulation) withInjectedContainers(w *workload, own, sample, template []corev1.Container) []corev1.Container {
	for _, c := range sample {
		sameName := func(other corev1.Container) bool { return other.Name == c.Name }
		inTemplate := slices.IndexFunc(template, sameName)
		inOwn := slices.IndexFunc(own, sameName)
		switch {
		case inTemplate < 0 && inOwn < 0:
			injected := corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
			own = append(own, injected)
		case inTemplate >= 0 && inOwn >= 0:
			sim.injectResources(w, &own[inOwn].Resources, c.Resources, template[inTemplate].Resources)
		}
	}
	return own
}

func (sim *simulation) injectResources(w *workload, own *corev1.ResourceRequirements, sample, template corev1.ResourceRequirements) {
	own.Requests = withInjectedKeys(own.Requests, sample.Requests, template.Requests)
	own.Limits = withInjectedKeys(own.Limits, sample.Limits, template.Limits)
	for name, written := range template.Requests {
		if !sample.Requests[name].Equal(written) {
			sim.doubt(fmt.Sprintf("the requests of %s, which something changes in each pod", w.ref))
		}
	}
}

func countAffinityTerms(spec *corev1.PodSpec) int {
	count := len(placement.Terms(spec))
	for _, requirements := range placement.NodeRequirements(&corev1.Pod{Spec: corev1.PodSpec{Affinity: spec.Affinity}}) {
		count += len(requirements)
	}
	return count
}
