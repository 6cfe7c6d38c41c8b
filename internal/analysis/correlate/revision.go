package correlate

import (
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/graph"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
)

// templateChange is how a workload's controller deals with what it made from an earlier template.
type templateChange struct {
	// outdates is true of such a pod, ReplicaSet or Job.
	outdates func(snapshot.Lineage) bool
	// progressedAt is when the controller last reported progress, if it does.
	progressedAt time.Time
	// obstacle says why the controller will not replace a bad pod, if it will not.
	// The remedy then says what to do, and its commands go before any deletion.
	obstacle, remedy string
	commands         []string
}

const (
	deletePod        = "delete the pod so that it is created again from that template"
	replacesOnDelete = "with updateStrategy OnDelete it does not replace a pod by itself"
)

func templateChangeOf(p *rule.Pass, owner snapshot.Owner) templateChange {
	// The workload is empty if it is known only by name.
	w, _ := kube.WorkloadOf(owner.Object)
	switch o := owner.Object.(type) {
	case *appsv1.StatefulSet:
		return statefulSetChange(p, w, o)
	case *appsv1.DaemonSet:
		return daemonSetChange(w)
	case *batchv1.CronJob:
		return cronJobChange(p, w)
	}
	if owner.Ref.Kind == "Deployment" {
		return deploymentChange(p, owner.Ref, w)
	}
	return templateChange{outdates: func(snapshot.Lineage) bool { return false }}
}

// lastProgress returns when the rollout last moved, or zero if that is not known.
func (c templateChange) lastProgress(p *rule.Pass, workload finding.Ref) time.Time {
	last := c.progressedAt
	for _, pod := range p.PodsUnder(workload) {
		if created := pod.CreationTimestamp.Time; created.After(last) && !c.outdates(p.Snapshot.Lineage(pod)) {
			last = created
		}
	}
	return last
}

// outdatedPod returns the subject if it is an unready pod from an earlier template of a StatefulSet or a DaemonSet, and otherwise nil.
func outdatedPod(w kube.Workload, l snapshot.Lineage) *corev1.Pod {
	pod, isPod := l[0].Object.(*corev1.Pod)
	if !isPod || kube.PodReady(pod) || !w.Outdates(pod) {
		return nil
	}
	return pod
}

func statefulSetChange(p *rule.Pass, w kube.Workload, set *appsv1.StatefulSet) templateChange {
	change := templateChange{remedy: deletePod}
	change.outdates = func(l snapshot.Lineage) bool {
		pod := outdatedPod(w, l)
		return pod != nil && !w.BelowPartition(pod)
	}
	switch rollout := w.Rollout(); {
	case rollout.OnDelete:
		change.obstacle = replacesOnDelete
	case rollout.Ordered:
		change.obstacle = "does not replace a pod that is not ready"
		// Without these parameters the controller may make a deleted pod again from the old template.
		if set.Spec.UpdateStrategy.RollingUpdate == nil && p.Shows(set, snapshot.Spec) {
			change.commands = []string{p.Kubectl.On("patch", w.Ref, "-p", `{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}`)}
		}
	}
	return change
}

func daemonSetChange(w kube.Workload) templateChange {
	rollout := w.Rollout()
	change := templateChange{remedy: deletePod}
	// After a rollback, pods of an earlier generation can be up to date.
	change.outdates = func(l snapshot.Lineage) bool { return rollout.Unfinished && outdatedPod(w, l) != nil }
	if rollout.OnDelete {
		change.obstacle = replacesOnDelete
	}
	return change
}

func cronJobChange(p *rule.Pass, cronJob kube.Workload) templateChange {
	edited := cronJob.Object.GetGeneration() > 1 && p.Shows(cronJob.Object, snapshot.Spec)
	return templateChange{
		obstacle: "a Job keeps the template that it was made from",
		remedy:   "delete the stuck Job; the next run uses that template",
		outdates: func(l snapshot.Lineage) bool {
			job, known := ownerOf[*batchv1.Job](l)
			if !edited || !known || !p.Shows(job, snapshot.Spec) {
				return false
			}
			// The Job controller adds labels of its own, so only the specs can be compared.
			return !equality.Semantic.DeepEqual(job.Spec.Template.Spec, cronJob.Template.Spec)
		},
	}
}

func ownerOf[T kube.Object](l snapshot.Lineage) (T, bool) {
	for _, owner := range l {
		if object, found := owner.Object.(T); found {
			return object, true
		}
	}
	var none T
	return none, false
}

func deploymentChange(p *rule.Pass, ref finding.Ref, deployment kube.Workload) templateChange {
	rollout := deployment.Rollout()
	change := templateChange{outdates: revisionsOf(p, ref, deployment).outdates, progressedAt: rollout.ProgressedAt}
	if rollout.Paused {
		change.obstacle = "its rollout is paused"
		change.remedy = "resume the rollout"
		change.commands = []string{p.Kubectl.On("rollout resume", ref)}
	}
	return change
}

// revisions is what the evidence shows of a Deployment's revisions.
type revisions struct {
	*rule.Pass
	ref        finding.Ref
	deployment kube.Workload
	// newest is the highest number of any. It is the Deployment's own if newestIsCertain.
	newest          int64
	newestIsCertain bool
	// templateKnown is true if the Deployment's whole template is known, and current then has the ReplicaSets with that template.
	templateKnown bool
	current       []*appsv1.ReplicaSet
	// replaced are the pod-template-hashes that the ages of the pods show to be old.
	replaced map[string]bool
}

func revisionsOf(p *rule.Pass, ref finding.Ref, deployment kube.Workload) revisions {
	r := revisions{Pass: p, ref: ref, deployment: deployment, replaced: replacedByAge(p, ref)}
	r.newest, r.newestIsCertain = deployment.Revision()
	r.templateKnown = deployment.Object != nil && p.Shows(deployment.Object, snapshot.Spec)
	for _, set := range ownedBy[*appsv1.ReplicaSet](p, ref) {
		w, _ := kube.WorkloadOf(set)
		revision, _ := w.Revision()
		r.newest = max(r.newest, revision)
		if r.templateKnown && kube.SameTemplate(w.Template, deployment.Template) {
			r.current = append(r.current, set)
		}
	}
	return r
}

// outdates goes by the best evidence that there is: the templates, else the numbers of the revisions, else the ages of the pods.
func (r revisions) outdates(l snapshot.Lineage) bool {
	subject := l[0]
	if subject.Ref == r.ref {
		return false
	}
	if set, seen := ownerOf[*appsv1.ReplicaSet](l); seen {
		w, _ := kube.WorkloadOf(set)
		revision, numbered := w.Revision()
		older := revision < r.newest
		if r.templateKnown && r.Shows(set, snapshot.Spec) {
			hasSuccessor := r.deployment.Rollout().Paused || len(r.current) > 0 || older
			return hasSuccessor && !slices.Contains(r.current, set)
		}
		if numbered && (older || r.newestIsCertain) {
			return older
		}
	}
	return subject.Object != nil && r.replaced[subject.Object.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]]
}

// replacedByAge is for a Deployment of which only the pods are known. It returns the
// pod-template-hashes whose pods are all older than those of a revision that has just begun.
func replacedByAge(p *rule.Pass, deployment finding.Ref) map[string]bool {
	first, last := map[string]time.Time{}, map[string]time.Time{}
	for _, pod := range p.PodsUnder(deployment) {
		hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		created := pod.CreationTimestamp.Time
		if created.IsZero() || hash == "" {
			return nil
		}
		if pod.DeletionTimestamp == nil {
			first[hash] = kube.Oldest(first[hash], created)
			last[hash] = kube.Newest(last[hash], created)
		}
	}
	begun := kube.Newest(slices.Collect(maps.Values(first))...)
	if !p.Within(p.Thresholds.Wait, begun) {
		return nil
	}
	replaced := map[string]bool{}
	for hash, created := range last {
		replaced[hash] = created.Before(begun)
	}
	return replaced
}

// onlyRestarted is true if `kubectl rollout restart` is all that seems to have changed since the subject was made. That fixes no template.
func onlyRestarted(p *rule.Pass, l snapshot.Lineage) bool {
	workload := l.Workload()
	specKnown := workload.Object != nil && p.Shows(workload.Object, snapshot.Spec)
	latest := kube.TemplateOf(workload.Object)
	if set, seen := ownerOf[*appsv1.ReplicaSet](l); seen && specKnown && p.Shows(set, snapshot.Spec) {
		return kube.SameButRestarted(&set.Spec.Template, latest)
	}
	pod, isPod := l[0].Object.(*corev1.Pod)
	if !isPod {
		return false
	}
	if !specKnown {
		byAge := func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }
		latest = kube.TemplateOf(slices.MaxFunc(slices.Concat(p.PodsUnder(workload.Ref), []*corev1.Pod{pod}), byAge))
	}
	restarted := pod.Annotations[kube.RestartedAtAnnotation] != latest.Annotations[kube.RestartedAtAnnotation]
	return restarted && runsAsIn(pod, latest)
}

// runsAsIn compares the parts of a pod that are known of every pod, and that admission seldom changes.
func runsAsIn(pod *corev1.Pod, template *corev1.PodTemplateSpec) bool {
	for _, wanted := range template.Spec.Containers {
		same := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return c.Name == wanted.Name && c.Image == wanted.Image && hasAmounts(c.Resources, wanted.Resources)
		})
		if !same {
			return false
		}
	}
	return maps.Equal(pod.Spec.NodeSelector, template.Spec.NodeSelector)
}

// hasAmounts allows for the further requests and limits that defaults give a pod.
func hasAmounts(have, wanted corev1.ResourceRequirements) bool {
	return equality.Semantic.DeepDerivative(wanted.Requests, have.Requests) && equality.Semantic.DeepDerivative(wanted.Limits, have.Limits)
}

// ownedBy returns the objects of type T that the owner controls. It reads each namespace once, since an outage asks about every owner.
func ownedBy[T kube.Object](p *rule.Pass, owner finding.Ref) []T {
	// Each T has a key type of its own.
	type key string
	byOwner := rule.Memo(p, key(owner.Namespace), func() map[finding.Ref][]T {
		index := map[finding.Ref][]T{}
		for _, object := range snapshot.ObjectsOf[T](p.Snapshot, owner.Namespace) {
			for _, controller := range graph.OwnedBy[T]().From(p.Snapshot, object) {
				index[controller] = append(index[controller], object)
			}
		}
		return index
	})
	return byOwner[owner]
}
