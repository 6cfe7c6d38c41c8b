package search

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// scalableKinds are those whose replicas a fix may set.
var scalableKinds = []string{"Deployment", "StatefulSet", "ReplicaSet"}

// stopOldPodsFirst lets a rollout stop more old pods before the new ones are ready. With noOverlap, it must stop them all.
func (p *proposer) stopOldPodsFirst(noOverlap bool) []candidate {
	if p.Lingering == 0 {
		return nil
	}
	if p.Workload.Kind == "DaemonSet" {
		return []candidate{p.stopDaemonSetSurge()}
	}
	d, isDeployment := p.object.(*appsv1.Deployment)
	if !isDeployment || d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return nil
	}
	if p.Desired == 1 || noOverlap {
		// No rolling update would keep it up either.
		return []candidate{p.useRecreate(costMild)}
	}
	return append([]candidate{p.useRecreate(costDrastic - 5)}, p.raiseMaxUnavailable()...)
}

func (p *proposer) stopDaemonSetSurge() candidate {
	return editObject(p.Workload, proposal{
		action: finding.SetStrategy, cost: costMild, field: "strategy", value: "maxSurge 0",
		summary: fmt.Sprintf("set maxSurge: 0 on %s, so that a node's old pod stops before its new one starts", p.Workload),
	}, func(set *appsv1.DaemonSet) {
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{
			MaxSurge: ptr.To(intstr.FromInt32(0)), MaxUnavailable: ptr.To(intstr.FromInt32(1)),
		}
	})
}

// raiseMaxUnavailable raises it by half, so that a few attempts reach any value. One pod always stays up.
func (p *proposer) raiseMaxUnavailable() []candidate {
	w, _ := kube.WorkloadOf(p.object)
	_, now := w.Bounds()
	next := min(p.Desired-1, max(now+1, now*3/2))
	if next <= now {
		return nil
	}
	return []candidate{editObject(p.Workload, proposal{
		action: finding.SetStrategy, cost: costMild + cost(10*next/p.Desired), field: "strategy", value: strconv.Itoa(next),
		summary: fmt.Sprintf("set maxUnavailable: %d on %s, so that %s may stop before a new one is ready",
			next, p.Workload, phrase.Plural(next, "an old pod", "old pods")),
	}, func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate.MaxUnavailable = ptr.To(intstr.FromInt(next))
	})}
}

func (p *proposer) useRecreate(c cost) candidate {
	return editObject(p.Workload, proposal{
		action: finding.SetStrategy, cost: c, field: "strategy", value: "Recreate",
		summary: fmt.Sprintf("set strategy Recreate on %s, so that the old %s first; the app is down during each rollout",
			p.Workload, phrase.Plural(p.Desired, "pod stops", "pods stop")),
	}, func(d *appsv1.Deployment) {
		d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	})
}

// restartWithRecreate has a Deployment create its new pods only once all the old ones have gone.
func (p *proposer) restartWithRecreate() []candidate {
	if p.Workload.Kind != "Deployment" {
		return nil
	}
	recreate := p.useRecreate(costDrastic - 5)
	recreate.Restart = true
	return []candidate{recreate}
}

// scaleDown scales the workload to the pods that it can have, and keeps its HorizontalPodAutoscaler from undoing that.
func (p *proposer) scaleDown(replicas int) []candidate {
	if replicas < 1 || replicas >= p.Desired || p.Lingering > 0 {
		return nil
	}
	if !slices.Contains(scalableKinds, p.Workload.Kind) || scalingDeletesData(p.object) {
		return nil
	}
	scale := editObject(p.Workload, proposal{
		action: finding.SetReplicas, cost: costDrastic + 20, field: "replicas", value: strconv.Itoa(replicas),
		summary: fmt.Sprintf("scale %s down to %s", p.Workload, phrase.Count(replicas, "replica")),
	}, func(object kube.Object) { limitReplicas(object, int32(replicas)) })
	if hpa := graph.HPAOf(p.After, p.Workload); hpa != nil {
		scale.cost += 10
		scale.Targets = append(scale.Targets, snapshot.RefOf(hpa))
		scale.Summary += fmt.Sprintf(", and lower maxReplicas of HorizontalPodAutoscaler %s to match", hpa.Name)
	}
	return []candidate{scale}
}

// limitReplicas scales a workload, or caps a HorizontalPodAutoscaler.
func limitReplicas(object kube.Object, replicas int32) {
	hpa, isHPA := object.(*autoscalingv2.HorizontalPodAutoscaler)
	if !isHPA {
		kube.Scale(object, replicas)
		return
	}
	hpa.Spec.MinReplicas = ptr.To(min(ptr.Deref(hpa.Spec.MinReplicas, 1), replicas))
	hpa.Spec.MaxReplicas = replicas
}

// scalingDeletesData is true of a StatefulSet that deletes the PVCs of the pods that it no longer wants.
func scalingDeletesData(workload kube.Object) bool {
	set, ok := workload.(*appsv1.StatefulSet)
	if !ok || len(set.Spec.VolumeClaimTemplates) == 0 {
		return false
	}
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	return policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}
