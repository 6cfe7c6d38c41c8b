package search

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// block is one obstacle of one attempt, for which moves are sought.
type block struct {
	*search
	*rollout.Obstacle
	attempt *attempt
	// world and author are as the attempt leaves them.
	world  *snapshot.Snapshot
	author kube.Object
}

func (b *block) options() []moves {
	var single moves
	switch {
	case b.Pod == nil:
	case len(b.Refusals) > 0:
		single = b.admission()
	case b.Conflict != nil:
		single = b.conflict()
	case b.Missing != nil:
		single = b.misnamedConfig()
	case b.Asleep:
		single = b.afresh()
	case b.Unplaced:
		return b.placement()
	case len(b.Pod.Spec.SchedulingGates) > 0:
		single = b.gates()
	case slices.Contains(b.Absent, b.Pod.Spec.SchedulerName):
		single = moves{b.spec(finding.SetScheduler, mild, "scheduler", func(spec *corev1.PodSpec) { spec.SchedulerName = corev1.DefaultSchedulerName },
			"let the default scheduler place %s, in place of %q", b.Workload, b.Pod.Spec.SchedulerName)}
	}
	return each(single)
}

// each makes an option of every move.
func each(ms moves) (options []moves) {
	for _, m := range ms {
		options = append(options, moves{m})
	}
	return options
}

// edit makes a move that changes one object. What tells it from the other moves on that object.
func edit[T kube.Object](target finding.Ref, action finding.Action, c cost, what string, change func(T), format string, args ...any) move {
	return move{cost: c, key: target.String() + " " + what, Change: fix.Change{
		Action: action, Summary: fmt.Sprintf(format, args...), Targets: []finding.Ref{target}, Edit: func(object kube.Object) { change(object.(T)) },
	}}
}

// spec makes a move that changes the workload's pod spec.
func (b *block) spec(action finding.Action, c cost, what string, change func(*corev1.PodSpec), format string, args ...any) move {
	return edit(b.Workload, action, c, what, fix.EditSpec(change), format, args...)
}

// template is the workload's pod spec with the attempt's changes.
func (b *block) template() *corev1.PodSpec { return &kube.TemplateOf(b.author).Spec }

func containers(spec *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// oldPodsFirst lets a rollout stop more old pods before the new ones are ready. With apart, no old pod may overlap a new one.
func (b *block) oldPodsFirst(apart bool) moves {
	if b.Lingering == 0 {
		return nil
	}
	if _, ok := b.author.(*appsv1.DaemonSet); ok {
		return moves{edit(b.Workload, finding.SetStrategy, mild, "strategy", func(set *appsv1.DaemonSet) {
			set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: ptr.To(intstr.FromInt32(0)), MaxUnavailable: ptr.To(intstr.FromInt32(1))}
		}, "let %s stop a node's old pod before it starts the new one, with maxSurge 0", b.Workload)}
	}
	d, ok := b.author.(*appsv1.Deployment)
	if !ok || d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return nil
	}
	recreate := b.recreate()
	if b.Desired == 1 || apart {
		recreate.cost = mild
		return moves{recreate}
	}
	view, _ := kube.WorkloadOf(d)
	_, now := view.Bounds()
	next := min(b.Desired-1, max(now+1, now*3/2))
	if next <= now {
		return moves{recreate}
	}
	return moves{recreate, edit(b.Workload, finding.SetStrategy, mild+cost(10*next/b.Desired), "strategy", func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate.MaxUnavailable = ptr.To(intstr.FromInt(next))
	}, "set maxUnavailable: %d on %s, so that %s before a new one is ready", next, b.Workload, phrase.Plural(next, "an old pod may stop", "old pods may stop"))}
}

// afresh has a Deployment create its new pods only once all the old ones have gone.
func (b *block) afresh() moves {
	if b.Workload.Kind != "Deployment" {
		return nil
	}
	m := b.recreate()
	m.Restart = true
	return moves{m}
}

func (b *block) recreate() move {
	return edit(b.Workload, finding.SetStrategy, drastic-5, "strategy", func(d *appsv1.Deployment) {
		d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}, "set strategy Recreate on %s, so that the old %s first; it is down in between", b.Workload, phrase.Plural(b.Desired, "pod stops", "pods stop"))
}

// fewer scales the workload to the pods that it can have.
func (b *block) fewer(replicas int) moves {
	if replicas < 1 || replicas >= b.Desired || b.Lingering > 0 || !slices.Contains(scalable, b.Workload.Kind) || scalingDeletesData(b.author) {
		return nil
	}
	scale := edit(b.Workload, finding.SetReplicas, drastic+20, "replicas", func(object kube.Object) { kube.Scale(object, int32(replicas)) },
		"scale %s down to %s", b.Workload, phrase.Count(replicas, "replica"))
	scaler := b.After.HPAOf(b.Workload)
	if scaler == nil {
		return moves{scale}
	}
	scale.cost, scale.Targets = scale.cost+10, append(scale.Targets, snapshot.RefOf(scaler))
	scale.Summary += fmt.Sprintf(", and keep HorizontalPodAutoscaler %s from going higher", scaler.Name)
	scale.Edit = func(object kube.Object) {
		if kube.Scale(object, int32(replicas)); snapshot.RefOf(object) != b.Workload {
			spec := &object.(*autoscalingv2.HorizontalPodAutoscaler).Spec
			spec.MinReplicas, spec.MaxReplicas = ptr.To(min(ptr.Deref(spec.MinReplicas, 1), int32(replicas))), int32(replicas)
		}
	}
	return moves{scale}
}

// scalingDeletesData is true of a StatefulSet that deletes the PVCs of the pods that it no longer wants.
func scalingDeletesData(workload kube.Object) bool {
	set, ok := workload.(*appsv1.StatefulSet)
	if !ok || len(set.Spec.VolumeClaimTemplates) == 0 || set.Spec.PersistentVolumeClaimRetentionPolicy == nil {
		return false
	}
	return set.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

func (b *block) gates() moves {
	var names []string
	for _, gate := range b.Pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
	}
	const warning = "if nothing is going to, which skips what it waits for"
	lift := func(spec *corev1.PodSpec) { spec.SchedulingGates = nil }
	options := moves{b.spec(finding.LiftGate, loose+1, "gates", lift, "remove scheduling gate %s from %s, if nothing is going to lift it", phrase.List(names, 3), b.Workload)}
	pods := b.spec(finding.LiftGate, loose, "pods' gates", lift, "lift scheduling gate %s from the pods of %s %s", phrase.List(names, 3), b.Workload, warning)
	pods.Targets = nil
	for _, pod := range b.After.PodsUnder(b.Workload) {
		if len(pod.Spec.SchedulingGates) > 0 && b.Workload.Kind != "Pod" {
			pods.Targets = append(pods.Targets, snapshot.RefOf(pod))
		}
	}
	// A gate in the template would hold the next pod again.
	if len(pods.Targets) > 0 && len(b.template().SchedulingGates) == 0 {
		return moves{pods}
	}
	return options
}
