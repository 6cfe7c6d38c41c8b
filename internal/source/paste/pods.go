package paste

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

// settlePods completes each pod from its events, its workload and the claims that must be its own.
func (j *joining) settlePods() {
	listed, shown, fresh := map[string]bool{}, map[string]bool{}, false
	for _, l := range j.listings {
		listed[l.namespace] = listed[l.namespace] || (l.kind == "Pod" && l.coverage == snapshot.Complete && (l.namespace != "" || l.all))
	}
	logged := map[string]string{}
	for _, log := range j.logs {
		if len(log.Lines) > 0 {
			logged[log.Pod] = log.Container
		}
	}
	youngest := map[[2]string]time.Time{}
	for _, r := range j.of("Pod") {
		sortEvents(r.events)
		if r.events = countRepeats(r.events); r.form != nameOnly {
			shown[r.object.GetNamespace()] = true
		}
		if worst := decisive(r.events); worst != nil && worst.current() {
			fresh = true
		}
		if key := [2]string{r.object.GetNamespace(), stemOf(r.object.GetName())}; r.object.GetDeletionTimestamp() == nil {
			youngest[key] = kube.Newest(youngest[key], r.object.GetCreationTimestamp().Time)
		}
	}
	for _, r := range j.of("Pod") {
		pod, worst := r.object.(*corev1.Pod), decisive(r.events)
		if r.form == nameOnly && len(r.events) > 0 && (r.events[0].namesObject || r.events[0].messageOnly && pod.Name[0] != '(') {
			stale := worst != nil && !worst.current() && (fresh || shown[pod.Namespace])
			r.gone = stale || listed[pod.Namespace] || listed[""] || j.builder.Covers(snapshot.Pods, pod.Namespace) || removed(r.events)
		}
		if r.gone {
			continue
		}
		// A fragment of a status that had the pod's address would have its node's too.
		if r.form == fullObject && r.unknown&snapshot.Spec != 0 && pod.Status.HostIP == "" {
			r.unknown |= snapshot.PodIP
		}
		j.borrowSpec(r, pod)
		settleState(r, pod, worst)
		if init := pod.Status.InitContainerStatuses; len(init) == 1 && r.stateForm == tableRow && init[0].State.Waiting != nil && stageOf(pod) == creating && logged[pod.Name] != "" {
			// An init container that has a log has started.
			init[0].Name, init[0].State = logged[pod.Name], running()
			matchContainers(pod)
		}
		settleTimes(r, pod)
		switch {
		case r.deletionAged:
			r.unknown &^= snapshot.Age
		case r.adrift && pod.DeletionTimestamp != nil:
			r.unknown |= snapshot.Age
		}
		if pod.DeletionTimestamp != nil && pod.DeletionTimestamp.IsZero() {
			// A controller replaces a pod as soon as it is deleted.
			if replaced := youngest[[2]string{pod.Namespace, stemOf(pod.Name)}]; replaced.After(pod.CreationTimestamp.Time) && len(pod.OwnerReferences) > 0 {
				pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = ptr.To(metav1.NewTime(replaced.Add(30*time.Second))), ptr.To[int64](30)
			}
		}
		r.gone = r.form == nameOnly && pod.Status.Phase == ""
	}
	j.linkClaims()
}

// removed is true if the last that is heard of a pod is that it was evicted.
func removed(events []*event) bool {
	for _, e := range slices.Backward(events) {
		if step, _ := message.Disruption(e.Reason, e.Message); step.Sign == message.Removed && e.Reason != "Preempted" {
			return true
		} else if e.Reason == "Scheduled" {
			break
		}
	}
	return false
}

// template returns the record of the workload that has the pod's template, or nil.
func (j *joining) template(pod *corev1.Pod) (best *record) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return nil
	}
	above, _ := parent(owner.Name)
	for _, r := range []*record{j.find(owner.Kind, pod.Namespace, owner.Name), j.find("Deployment", pod.Namespace, above), j.find("CronJob", pod.Namespace, above)} {
		if r == nil {
			continue
		}
		if w, ok := kube.WorkloadOf(r.object); ok && (best == nil || r.form > best.form) && (len(w.Template.Spec.Containers) > 0 || w.Template.Spec.PriorityClassName != "") {
			best = r
		}
	}
	return best
}

// borrowSpec gives a pod what its workload's template shows and it does not.
func (j *joining) borrowSpec(r *record, pod *corev1.Pod) {
	from := j.template(pod)
	// A ready pod may be of an older revision.
	if from == nil || r.unknown&snapshot.Spec == 0 || (kube.PodReady(pod) && kindOf(from.object) == "Deployment" && r.form == describeOutput) {
		return
	}
	w, _ := kube.WorkloadOf(from.object)
	template := w.Template.DeepCopy()
	if r.unknown&snapshot.ContainerSpecs != 0 && !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name != "" }) {
		pod.Spec.Containers = nil
	}
	if r.unknown&snapshot.Tolerations == 0 {
		template.Spec.NodeSelector, template.Spec.Tolerations = nil, nil
	}
	fillGaps(reflect.ValueOf(&pod.Spec).Elem(), reflect.ValueOf(template.Spec))
	fillGaps(reflect.ValueOf(&pod.Labels).Elem(), reflect.ValueOf(template.Labels))
	matchContainers(pod)
	borrowed := snapshot.Spec | snapshot.ContainerSpecs | snapshot.Tolerations | snapshot.PodVolumes
	if kind := kindOf(from.object); kind == "StatefulSet" || kind == "DaemonSet" {
		// Their controllers add claims, or a node and tolerations.
		borrowed = snapshot.ContainerSpecs
	}
	if r.unknown &= from.unknown | ^borrowed; len(template.Labels) > 0 {
		r.unknown &^= snapshot.Labels
	}
}

// settleState lets events decide the state of a pod whose own is not shown, or is older than they are.
func settleState(r *record, pod *corev1.Pod, worst *event) {
	for _, e := range r.events {
		if pod.Spec.NodeName == "" && stageOf(pod) != unbound || e.stage() > unbound {
			pod.Spec.NodeName = cmp.Or(pod.Spec.NodeName, message.Subject(e.Reason, e.Message).Node, kubeletHost(e))
		}
	}
	was, scheduled := stageOf(pod), latest(r.events, "Scheduled")
	further := worst != nil && worst.current() && was != unknownStage && was <= creating && worst.stage() > was && worst.stage() <= crashing
	switch {
	case len(r.events) == 0:
	case r.unknown&snapshot.Status != 0 && pod.DeletionTimestamp == nil, r.stateForm == tableRow && (further || was == unbound && scheduled != nil && worst == nil):
		if inferState(pod, r.events); pod.Status.Phase != "" && len(pod.Status.ContainerStatuses) > 0 || kube.PodFinished(pod) {
			r.unknown &^= snapshot.Status
		}
	}
	// A list shows how an evicted pod's container ended, and only the event why.
	if e := latest(r.events, "Evicted"); e != nil && !isEviction(e) && kube.PodFinished(pod) && pod.Status.Message == "" {
		pod.Status.Phase, pod.Status.Reason, pod.Status.Message = corev1.PodFailed, e.Reason, e.Message
	}
	if scheduled != nil && kube.PodScheduled(pod) {
		pod.Spec.NodeName = cmp.Or(pod.Spec.NodeName, message.Subject(scheduled.Reason, scheduled.Message).Node)
	}
	if was == unbound && r.stateForm == tableRow && len(r.events) == 0 && r.unknown&snapshot.OwnEvents == 0 {
		r.unknown &^= snapshot.Conditions
	}
	nameContainers(r, pod)
}

func kubeletHost(e *event) string {
	if e.Source.Component == "kubelet" || (e.messageOnly && e.Reason != message.Eviction) {
		return e.Source.Host
	}
	return ""
}

// nameContainers gives a container that a row left nameless the name and image that its events mention.
func nameContainers(r *record, pod *corev1.Pod) {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			status := &statuses[i]
			for _, e := range slices.Backward(r.events) {
				if status.Name == "" && e.stage() != unknownStage {
					status.Name = e.container()
				}
			}
		}
	}
	matchContainers(pod)
	unhealthy := latest(r.events, "Unhealthy")
	for _, c := range kube.Containers(pod) {
		i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name })
		if i >= 0 && r.stateForm != fullObject && !c.Status.Ready && unhealthy != nil && message.Probe(unhealthy.Message).Kind == message.Startup && (c.StartupProbe != nil || r.unknown&snapshot.ContainerSpecs != 0) {
			pod.Status.ContainerStatuses[i].Started = ptr.To(false)
		}
	}
}

// eventsLast is how long an API server keeps an event.
const eventsLast = time.Hour

// settleTimes dates what describe and tables print without a date, from the pod's events.
func settleTimes(r *record, pod *corev1.Pod) {
	if r.stateForm == fullObject && !pod.CreationTimestamp.IsZero() {
		return
	}
	made := created(pod)
	for _, e := range r.events {
		made = kube.Oldest(made, e.FirstTimestamp.Time, e.LastTimestamp.Time)
	}
	undated := len(r.events) > 0 && !slices.ContainsFunc(r.events, func(e *event) bool { return !e.LastTimestamp.IsZero() && !e.messageOnly })
	switch {
	case r.unknown&snapshot.OwnEvents == 0 && len(r.events) == 0 && kube.PodScheduled(pod) && pod.CreationTimestamp.IsZero() && present.Sub(made) < time.Minute && pod.Spec.NodeName != "":
		// Even its Scheduled event has expired.
		made = present.Add(-eventsLast)
		pod.Status.StartTime = nil
	case made.IsZero(), undated && (r.form == describeOutput || pod.CreationTimestamp.IsZero()), !r.moment.known() && pod.CreationTimestamp.IsZero() && len(r.events) == 0:
		r.unknown |= snapshot.Age
	}
	if pod.CreationTimestamp.IsZero() && (r.unknown&snapshot.Age == 0 || made.Before(present)) {
		pod.CreationTimestamp = metav1.NewTime(made)
	}
	if !made.IsZero() && (!undated || r.form != describeOutput) && !pod.CreationTimestamp.IsZero() && (len(r.events) > 0 && !undated || r.moment.known() || r.form == tableRow) {
		r.unknown &^= snapshot.Age
	}
	if scheduled := latest(r.events, "Scheduled"); scheduled != nil && kube.PodScheduled(pod) {
		setCondition(pod, corev1.PodScheduled, true).LastTransitionTime = scheduled.LastTimestamp
	}
	if stageOf(pod) == unready {
		for _, e := range r.events {
			// Events are merged for an hour at most after the last, so a first failure long after the start is when it turned.
			if e.Reason == "Unhealthy" && message.Probe(e.Message).Kind == message.Readiness && e.Count < 10 && e.FirstTimestamp.After(made.Add(eventsLast)) {
				setCondition(pod, corev1.ContainersReady, false).LastTransitionTime = e.FirstTimestamp
			}
		}
	}
	if stopped := latest(r.events, "Killing"); stopped != nil && pod.DeletionTimestamp != nil && pod.DeletionTimestamp.IsZero() && !stopped.FirstTimestamp.IsZero() {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = ptr.To(metav1.NewTime(stopped.FirstTimestamp.Add(30*time.Second))), ptr.To[int64](30)
	}
}

// linkClaims gives pods whose volumes are not shown the claims that name them, or that they must be waiting for.
func (j *joining) linkClaims() {
	link := func(r *record, claim string) {
		pod := r.object.(*corev1.Pod)
		if r.unknown&snapshot.PodVolumes != 0 && len(pod.Spec.Volumes) < 20 && !slices.ContainsFunc(kube.PVCsOf(pod), func(u kube.PVCUse) bool { return u.PVC == claim }) {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}})
		}
	}
	unclaimed := map[string][]*record{}
	for _, r := range j.of("PersistentVolumeClaim") {
		claim, users := r.object.(*corev1.PersistentVolumeClaim), r.usedBy
		if sortEvents(r.events); claim.Status.Phase == "" || r.unknown&snapshot.Status != 0 && len(r.events) > 0 {
			if claim.Status.Phase = corev1.ClaimPending; latest(r.events, "ProvisioningSucceeded") != nil {
				r.gone = true
			}
		}
		for rest, found := claim.Name, ordinal().MatchString(claim.Name); found; {
			_, rest, found = strings.Cut(rest, "-")
			users = append(users, rest)
		}
		linked := false
		for _, name := range users {
			if user := j.find("Pod", claim.Namespace, name); user != nil && !user.gone {
				link(user, claim.Name)
				linked = true
			}
		}
		if !linked && !r.gone && claim.Status.Phase == corev1.ClaimPending && (r.unknown&snapshot.Status == 0 || len(r.events) > 0) {
			unclaimed[claim.Namespace] = append(unclaimed[claim.Namespace], r)
		}
	}
	for _, r := range j.of("Pod") {
		pod := r.object.(*corev1.Pod)
		if !r.gone && stageOf(pod) == unbound && len(kube.PVCsOf(pod)) == 0 && waitsForClaim(r, pod) {
			if claim := nearest(unclaimed[pod.Namespace], &parsedObject{place: r.place, object: &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: pod.Name}}}}}); claim != nil {
				link(r, claim.object.GetName())
			}
		}
	}
}

// waitsForClaim is true if the scheduler blames a claim, or nothing says what it blames.
func waitsForClaim(r *record, pod *corev1.Pod) bool {
	text := kube.PodCondition(pod, corev1.PodScheduled).Message
	if refusal := latest(r.events, "FailedScheduling"); refusal != nil {
		text = refusal.Message
	}
	return text == "" || slices.ContainsFunc(message.Scheduling(text).Reasons, func(reason message.Reason) bool {
		return reason.Cause == cause.ClaimUnbound || reason.Cause == cause.NoMatchingVolume || reason.Cause == cause.ProvisioningFailed
	})
}
