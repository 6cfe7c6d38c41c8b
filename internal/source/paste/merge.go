package paste

import (
	"cmp"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

// merge takes a later view of an object into its record. The later state wins, and the fuller spec.
func (j *joiner) merge(r *record, later *parsedObject) {
	j.makeChangeable(&r.parsedObject)
	j.makeChangeable(later)
	shareReplicaCounts(&r.parsedObject, later)
	earlier := r.object
	r.copiedAt = r.copiedAt.and(windowFromTwoViews(earlier, later.object))

	fuller, other := earlier, later.object
	if !r.isFullerThan(later) {
		fuller, other = later.object, earlier
		r.form, r.place = later.form, later.place
	}
	if r.readyGuessed && later.form == tableRow {
		completeFromRow(earlier, later.object)
	} else if later.readyGuessed && r.stateForm == tableRow {
		completeFromRow(later.object, earlier)
	}

	current, outdated := earlier, later.object
	unknownConditions := r.unknown & snapshot.Conditions
	if !r.keepsState(later) {
		current, outdated = later.object, earlier
		unknownConditions = later.unknown & snapshot.Conditions
		r.stateForm, r.readyGuessed = later.form, later.readyGuessed
	}
	combine(fuller, other, current, outdated)

	r.object = fuller
	r.unknown = r.unknown&later.unknown&^snapshot.Conditions | unknownConditions
	r.onlyInEvents = false
	r.eventsListed = r.eventsListed || later.listsEvents()
	r.events = append(r.events, later.events...)
	r.usedBy = append(r.usedBy, later.usedBy...)
	r.environment = append(r.environment, later.environment...)
	r.nodePods = cmp.Or(later.nodePods, r.nodePods)
}

// shareReplicaCounts gives a stalled Deployment that only `kubectl rollout status` tells of the counts that the other view shows.
// A later view of a finished rollout shares none, since it shows that the stall is over.
func shareReplicaCounts(earlier, later *parsedObject) {
	from, into := earlier, later
	if earlier.form == nameOnly {
		from, into = later, earlier
	}
	counted, isDeployment := from.object.(*appsv1.Deployment)
	if !isDeployment || into.form != nameOnly || !from.shows(snapshot.Status) {
		return
	}
	stalled := into.object.(*appsv1.Deployment)
	if !isUnhealthy(stalled) || (from == later && isRolledOut(counted)) {
		return
	}
	conditions := stalled.Status.Conditions
	stalled.Spec.Replicas, stalled.Status = counted.Spec.Replicas, counted.Status
	stalled.Status.Conditions = conditions
}

func (r *record) isFullerThan(later *parsedObject) bool {
	if r.form != later.form {
		return r.form > later.form
	}
	return r.shows(snapshot.Spec) && !later.shows(snapshot.Spec)
}

// completeFromRow gives a pod whose description was filtered the readiness and the time of the last restart that its row has.
func completeFromRow(object, row kube.Object) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod || len(row.(*corev1.Pod).Status.ContainerStatuses) == 0 {
		return
	}
	summary := row.(*corev1.Pod).Status.ContainerStatuses[0]
	statuses := pod.Status.ContainerStatuses
	allReady := true
	for i := range statuses {
		c := &statuses[i]
		exit, summaryExit := c.LastTerminationState.Terminated, summary.LastTerminationState.Terminated
		if exit != nil && summaryExit != nil && exit.FinishedAt.IsZero() {
			exit.FinishedAt = summaryExit.FinishedAt
		}
		// The row does not tell which of several containers is unready.
		mayBeReady := summary.Ready || (c.Ready && len(statuses) > 1)
		c.Ready = mayBeReady && c.State.Running != nil
		allReady = allReady && c.Ready
	}
	podstate.SetCondition(pod, corev1.PodReady, allReady)
}

// keepsState is true if a later view shows no state, or only sums up the one that is known.
func (r *record) keepsState(later *parsedObject) bool {
	if !later.shows(snapshot.Status) {
		return r.shows(snapshot.Status) || r.stateForm > later.form
	}
	if !r.shows(snapshot.Status) {
		return false
	}
	isSummary := later.form < r.stateForm
	switch was := r.object.(type) {
	case addon.Progressing:
		return isSummary && was.Settled() == isSettled(later.object)
	case *corev1.Pod:
		now := later.object.(*corev1.Pod)
		// A row says Pending also of a pod that has a node.
		stillPending := was.Status.Phase == corev1.PodPending && now.Status.Phase == corev1.PodPending && !kube.PodScheduled(now)
		return isSummary && (stillPending || podstate.Of(was).Agrees(podstate.Of(now)))
	case *corev1.Node:
		return isSummary && isUnhealthy(was) == isUnhealthy(later.object)
	}
	was, _ := kube.WorkloadOf(r.object)
	now, _ := kube.WorkloadOf(later.object)
	return later.readyGuessed && !r.readyGuessed && was.Existing == now.Existing
}

// isSettled is true of an add-on's object that no longer waits.
func isSettled(object kube.Object) bool {
	p, ok := object.(addon.Progressing)
	return ok && p.Settled()
}

// statusField is invalid for a kind that has no status.
func statusField(object kube.Object) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName("Status")
}

// combine fills the gaps of fuller from other, and gives it the state of current. Current and outdated are the same two objects.
func combine(fuller, other, current, outdated kube.Object) {
	state, previous := snapshot.Copy(current), snapshot.Copy(outdated)
	copySpecThatRowsShow(fuller, state)
	kube.FillGaps(fuller, other)
	if status := statusField(state); status.IsValid() {
		statusField(fuller).Set(status)
	}
	fuller.SetDeletionTimestamp(state.GetDeletionTimestamp())
	if previous.GetDeletionTimestamp() != nil && omitsDeletionTime(state) {
		fuller.SetDeletionTimestamp(previous.GetDeletionTimestamp())
	}
	keepLastingStatus(fuller, previous)
}

// omitsDeletionTime is true of an object that says Terminating with no time, and of a pod that shows no state at all.
func omitsDeletionTime(object kube.Object) bool {
	if deleted := object.GetDeletionTimestamp(); deleted != nil {
		return deleted.IsZero()
	}
	pod, isPod := object.(*corev1.Pod)
	return isPod && pod.Status.Phase == ""
}

// copySpecThatRowsShow copies the parts of a spec that change like a state.
func copySpecThatRowsShow(into, from kube.Object) {
	var replicas *int32
	switch o := from.(type) {
	case *corev1.Pod:
		spec := &into.(*corev1.Pod).Spec
		spec.NodeName = cmp.Or(o.Spec.NodeName, spec.NodeName)
	case *appsv1.Deployment:
		replicas = o.Spec.Replicas
	case *appsv1.StatefulSet:
		replicas = o.Spec.Replicas
	case *appsv1.ReplicaSet:
		replicas = o.Spec.Replicas
	}
	if replicas != nil {
		kube.Scale(into, *replicas)
	}
}

// keepLastingStatus restores from an earlier status what a later one could not show.
func keepLastingStatus(object, earlier kube.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		was := earlier.(*corev1.Pod).Status
		o.Status.StartTime = cmp.Or(o.Status.StartTime, was.StartTime)
		o.Status.PodIP = cmp.Or(o.Status.PodIP, was.PodIP)
		if o.Status.Phase == was.Phase {
			o.Status.Reason = cmp.Or(o.Status.Reason, was.Reason)
			o.Status.Message = cmp.Or(o.Status.Message, was.Message)
		}
		podstate.MatchContainers(o)
	case *corev1.Node:
		if was := earlier.(*corev1.Node).Status; len(o.Status.Allocatable) == 0 {
			o.Status.Allocatable, o.Status.Capacity = was.Allocatable, was.Capacity
		}
	case *appsv1.Deployment:
		if was := earlier.(*appsv1.Deployment).Status; len(o.Status.Conditions) == 0 && !hasProgressed(o, was) {
			o.Status.Conditions = was.Conditions
		}
	default:
		status := statusField(object)
		if snapshot.AddOnOf(object) != nil && status.IsValid() && isSettled(object) == isSettled(earlier) {
			kube.FillGaps(status.Addr().Interface(), statusField(earlier).Addr().Interface())
		}
	}
}

func isRolledOut(d *appsv1.Deployment) bool {
	return min(d.Status.ReadyReplicas, d.Status.UpdatedReplicas) >= ptr.Deref(d.Spec.Replicas, 1)
}

func hasProgressed(d *appsv1.Deployment, was appsv1.DeploymentStatus) bool {
	hasFinished := isRolledOut(d) && d.Status.ReadyReplicas > was.ReadyReplicas
	return hasFinished || d.Status.UpdatedReplicas != was.UpdatedReplicas
}
