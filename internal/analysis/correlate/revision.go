package correlate

import (
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/simulate/rollout"
)

// templateChange is how a workload's controller deals with what it made from an earlier template.
type templateChange struct {
	// outdates is true of such a pod, ReplicaSet or Job.
	outdates func(snapshot.Lineage) bool
	// reported is when the controller last reported progress, if it does.
	reported time.Time
	// obstacle says why the controller will not replace a bad pod, if it will not.
	// The remedy then says what to do, and its commands go before any deletion.
	obstacle, remedy string
	commands         []string
}

const deletePod = "delete the pod so that it is made from that"

func templateChangeOf(p *rule.Pass, workload snapshot.Owner) templateChange {
	switch o := workload.Object.(type) {
	case *appsv1.StatefulSet:
		return statefulSetChange(p, o)
	case *appsv1.DaemonSet:
		return daemonSetChange(p, o)
	case *batchv1.CronJob:
		return cronJobChange(p, o)
	}
	if workload.Ref.Kind == "Deployment" {
		return deploymentChange(p, workload)
	}
	return templateChange{outdates: func(snapshot.Lineage) bool { return false }}
}

// lastProgress returns when the rollout last moved, or zero if that is not known.
func (c templateChange) lastProgress(p *rule.Pass, workload finding.Ref) time.Time {
	last := c.reported
	for _, pod := range p.PodsUnder(workload) {
		if created := pod.CreationTimestamp.Time; created.After(last) && !c.outdates(p.Snapshot.Lineage(pod)) {
			last = created
		}
	}
	return last
}

func statefulSetChange(p *rule.Pass, set *appsv1.StatefulSet) templateChange {
	strategy := set.Spec.UpdateStrategy
	change := templateChange{remedy: deletePod, outdates: func(l snapshot.Lineage) bool {
		pod, isPod := l[0].Object.(*corev1.Pod)
		return isPod && !kube.PodReady(pod) && !rollout.Current(p.Snapshot, set, pod) && !belowPartition(set, pod)
	}}
	switch {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		change.obstacle = "with updateStrategy OnDelete it does not replace a pod by itself"
	case set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement:
		change.obstacle = "does not replace a pod that is not ready"
		// Without these parameters the controller may make a deleted pod again from the old template.
		if strategy.RollingUpdate == nil && p.Shows(set, snapshot.Spec) {
			change.commands = []string{p.Kubectl.On("patch", snapshot.RefOf(set), "-p", `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}`)}
		}
	}
	return change
}

// belowPartition is true of a pod that is meant to stay on the old template, and would be made from that again.
func belowPartition(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	update := set.Spec.UpdateStrategy.RollingUpdate
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	if err != nil || update == nil || update.Partition == nil {
		return false
	}
	if set.Spec.Ordinals != nil {
		ordinal -= int(set.Spec.Ordinals.Start)
	}
	return ordinal < int(*update.Partition)
}

func daemonSetChange(p *rule.Pass, set *appsv1.DaemonSet) templateChange {
	// After a rollback, pods of an earlier generation can be up to date.
	updating := set.Status.UpdatedNumberScheduled < max(set.Status.DesiredNumberScheduled, set.Status.CurrentNumberScheduled) || set.Status.ObservedGeneration < set.Generation
	change := templateChange{remedy: deletePod, outdates: func(l snapshot.Lineage) bool {
		pod, isPod := l[0].Object.(*corev1.Pod)
		return isPod && updating && !kube.PodReady(pod) && !rollout.Current(p.Snapshot, set, pod)
	}}
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
		change.obstacle = "with updateStrategy OnDelete it does not replace a pod by itself"
	}
	return change
}

func cronJobChange(p *rule.Pass, cron *batchv1.CronJob) templateChange {
	return templateChange{
		obstacle: "a Job keeps the template that it was made from",
		remedy:   "delete the stuck Job; the next run is made from that",
		outdates: func(l snapshot.Lineage) bool {
			job, known := ownerOf[*batchv1.Job](l)
			edited := known && cron.Generation > 1 && p.Shows(cron, snapshot.Spec) && p.Shows(job, snapshot.Spec)
			return edited && !equality.Semantic.DeepEqual(job.Spec.Template.Spec, cron.Spec.JobTemplate.Spec.Template.Spec)
		},
	}
}

// madeProgress is true of a Job whose deletion would throw work away.
func madeProgress(p *rule.Pass, owner snapshot.Owner) bool {
	job, known := owner.Object.(*batchv1.Job)
	return known && job.Status.Succeeded > 0 || slices.ContainsFunc(p.PodsOf(owner.Ref), kube.PodReady)
}

func ownerOf[T kube.Object](l snapshot.Lineage) (object T, found bool) {
	for _, owner := range l {
		if object, found = owner.Object.(T); found {
			break
		}
	}
	return object, found
}

func deploymentChange(p *rule.Pass, workload snapshot.Owner) (change templateChange) {
	d, known := workload.Object.(*appsv1.Deployment)
	whole := known && p.Shows(d, snapshot.Spec)
	newest, hasNewSet := revisionOf(workload.Object), false
	certain := newest > 0
	upToDate := map[*appsv1.ReplicaSet]bool{}
	for _, set := range replicaSetsOf(p, workload.Ref) {
		upToDate[set] = whole && kube.SameTemplate(&set.Spec.Template, &d.Spec.Template)
		newest, hasNewSet = max(newest, revisionOf(set)), hasNewSet || upToDate[set]
	}
	if known {
		for _, c := range d.Status.Conditions {
			if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionTrue {
				change.reported = c.LastUpdateTime.Time
			}
		}
	}
	paused := known && d.Spec.Paused
	if paused {
		change.obstacle, change.remedy = "its rollout is paused", "resume the rollout"
		change.commands = []string{p.Kubectl.On("rollout resume", workload.Ref)}
	}
	replaced := replacedByAge(p, workload.Ref)
	change.outdates = func(l snapshot.Lineage) bool {
		set, seen := ownerOf[*appsv1.ReplicaSet](l)
		switch {
		case l[0].Ref == workload.Ref:
			return false
		case seen && whole && p.Shows(set, snapshot.Spec):
			return (paused || hasNewSet || revisionOf(set) < newest) && !upToDate[set]
		case seen && revisionOf(set) > 0 && (certain || revisionOf(set) < newest):
			return revisionOf(set) < newest
		}
		return l[0].Object != nil && replaced[l[0].Object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]]
	}
	return change
}

// revisionOf returns the number that the Deployment controller has given a Deployment or a ReplicaSet, or zero.
func revisionOf(object kube.Object) int {
	if object == nil {
		return 0
	}
	revision, _ := strconv.Atoi(object.GetAnnotations()["deployment.kubernetes.io/revision"])
	return revision
}

func replicaSetsOf(p *rule.Pass, deployment finding.Ref) []*appsv1.ReplicaSet {
	type byDeployment struct{}
	return rule.Memo(p, byDeployment{}, func() map[finding.Ref][]*appsv1.ReplicaSet {
		sets := map[finding.Ref][]*appsv1.ReplicaSet{}
		for _, set := range p.ReplicaSets.All() {
			if owner := metav1.GetControllerOfNoCopy(set); owner != nil {
				ref := finding.Ref{Kind: owner.Kind, Namespace: set.Namespace, Name: owner.Name}
				sets[ref] = append(sets[ref], set)
			}
		}
		return sets
	})[deployment]
}

// replacedByAge is for a Deployment of which only the pods are known. It returns the
// pod-template-hashes whose pods are all older than those of a revision that has just begun.
func replacedByAge(p *rule.Pass, deployment finding.Ref) map[string]bool {
	first, last, begun := map[string]time.Time{}, map[string]time.Time{}, time.Time{}
	for _, pod := range p.PodsUnder(deployment) {
		hash, created := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.CreationTimestamp.Time
		if created.IsZero() || hash == "" {
			return nil
		}
		if pod.DeletionTimestamp == nil {
			first[hash], last[hash] = kube.Oldest(first[hash], created), kube.Newest(last[hash], created)
		}
	}
	for _, created := range first {
		begun = kube.Newest(begun, created)
	}
	replaced := map[string]bool{}
	for hash, created := range last {
		replaced[hash] = created.Before(begun) && p.Within(p.Thresholds.Wait, begun)
	}
	return replaced
}
