package search

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// proposer finds the changes that could remove one obstacle of one attempt.
type proposer struct {
	*search
	*rollout.Obstacle
	// applied are the attempt's changes. world and object, which is the workload, are as those leave them.
	applied option
	world   *snapshot.Snapshot
	object  kube.Object
}

func (s *search) proposerFor(a *attempt) *proposer {
	obstacle := a.outcome.Obstacles[0]
	return &proposer{search: s, Obstacle: obstacle, applied: a.option, world: obstacle.Storage(), object: a.plan.After.Find(obstacle.Workload)}
}

func (p *proposer) options() []option {
	switch {
	case p.Pod == nil:
		return nil
	case len(p.Refusals) > 0:
		return alternatives(p.forRefusal())
	case p.Conflict != nil:
		return alternatives(p.forAttachConflict())
	case p.Missing != nil:
		return alternatives(p.correctConfigName())
	case p.Asleep:
		return alternatives(p.restartWithRecreate())
	case p.Unplaced:
		return p.forUnschedulable()
	case len(p.Pod.Spec.SchedulingGates) > 0:
		return []option{{p.removeGates()}}
	case slices.Contains(p.Absent, p.Pod.Spec.SchedulerName):
		return []option{{p.useDefaultScheduler()}}
	}
	return nil
}

// editPodSpec makes the candidate that edits the workload's pod spec.
func (p *proposer) editPodSpec(what proposal, edit func(*corev1.PodSpec)) candidate {
	return editObject(p.Workload, what, fix.EditSpec(edit))
}

// template is the workload's pod spec with the attempt's changes.
func (p *proposer) template() *corev1.PodSpec { return &kube.TemplateOf(p.object).Spec }

// inTemplate is false of a container that a webhook injects, and that no patch of the workload can change.
func (p *proposer) inTemplate(container string) bool {
	return containerNamed(p.template(), container) != nil
}

func (p *proposer) isOld(pod *corev1.Pod) bool { return slices.Contains(p.Old, pod) }
func (p *proposer) isNew(pod *corev1.Pod) bool { return slices.Contains(p.New, pod) }
func (p *proposer) isOwn(pod *corev1.Pod) bool { return p.isOld(pod) || p.isNew(pod) }

// containers returns the init containers and then the others, for editing.
func containers(spec *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func containerNamed(spec *corev1.PodSpec, name string) *corev1.Container {
	for _, c := range containers(spec) {
		if c.Name == name {
			return c
		}
	}
	return nil
}
