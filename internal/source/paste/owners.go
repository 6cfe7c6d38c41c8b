package paste

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/message"
)

var (
	// generated is the name of a Deployment's or a CronJob's pod.
	generated = pattern(`^([a-z0-9][a-z0-9.-]*)-([a-z]*\d[a-z0-9]*|[b-df-hj-np-tv-xz]{8,10})-[a-z0-9]{5}$`)
	ordinal   = pattern(`^(.+)-(?:0|[1-9]\d?)$`)
)

// parent splits off the last part of a name.
func parent(name string) (stem, last string) {
	cut := strings.LastIndexByte(name, '-')
	return name[:max(cut, 0)], name[cut+1:]
}

// stemOf returns the name of the workload that a pod's name is made from.
func stemOf(name string) string {
	if m := generated().FindStringSubmatch(name); m != nil {
		return m[1]
	}
	if stem, last := parent(name); stem != "" && (len(last) == 5 || ordinal().MatchString(name)) {
		return stem
	}
	return name
}

// inferOwners names the owners that the text leaves out, from the way that controllers name what they make.
func (j *joining) inferOwners() {
	kinds, siblings := map[[2]string]string{}, map[[2]string]int{}
	for _, r := range j.of("Pod") {
		stem, _ := parent(r.object.GetName())
		if siblings[[2]string{r.object.GetNamespace(), stem}]++; metav1.GetControllerOfNoCopy(r.object) != nil {
			kinds[[2]string{r.object.GetNamespace(), stem}] = metav1.GetControllerOfNoCopy(r.object).Kind
		}
	}
	for _, r := range j.of("Pod") {
		pod := r.object.(*corev1.Pod)
		stem, _ := parent(pod.Name)
		key := [2]string{pod.Namespace, stem}
		if len(pod.OwnerReferences) == 0 && (r.form != fullObject || r.unknown&snapshot.Spec != 0 || pod.UID == "" && r.unknown&snapshot.Status == 0) {
			if kind := cmp.Or(kinds[key], j.controllerKind(pod, siblings[key])); kind != "" && kind != "Node" && stem != "" {
				setOwner(pod, kind, stem)
			}
		}
		switch owner := metav1.GetControllerOfNoCopy(pod); {
		case owner == nil:
		case owner.Kind == "ReplicaSet" && kube.TemplateHash(owner.Name) != "" && r.file != "":
			metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, kube.TemplateHash(owner.Name))
		case owner.Kind == "Job":
			if pod.Spec.RestartPolicy == "" {
				pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
			}
			if kube.ScheduledJob(owner.Name) {
				j.mention("Job", pod.Namespace, owner.Name, r.place)
			}
		}
	}
	j.placeRejections()
	for _, r := range slices.Concat(j.of("ReplicaSet"), j.of("Job")) {
		switch stem, _ := parent(r.object.GetName()); {
		case len(r.object.GetOwnerReferences()) > 0 || r.form == fullObject:
		case kindOf(r.object) == "Job" && kube.ScheduledJob(r.object.GetName()):
			setOwner(r.object, "CronJob", stem)
		case kindOf(r.object) == "ReplicaSet" && kube.TemplateHash(r.object.GetName()) != "":
			setOwner(r.object, "Deployment", stem)
		}
	}
}

func (j *joining) knownController(namespace, name string) string {
	for _, kind := range []string{"ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController"} {
		if j.find(kind, namespace, name) != nil {
			return kind
		}
	}
	return ""
}

func (j *joining) controllerKind(pod *corev1.Pod, siblings int) string {
	stem, last := parent(pod.Name)
	deployment, _ := parent(stem)
	switch known := j.knownController(pod.Namespace, stem); {
	case known != "":
		return known
	case len(last) == 5 && kube.ScheduledJob(stem):
		return "Job"
	case len(last) == 5 && (kube.TemplateHash(stem) != "" || j.find("Deployment", pod.Namespace, deployment) != nil):
		return "ReplicaSet"
	case ordinal().MatchString(pod.Name) && (last == "0" || j.find("Pod", pod.Namespace, stem+"-0") != nil):
		return "StatefulSet"
	case len(last) == 5 && siblings > 1 && !strings.ContainsAny(last, "aeiouy"):
		return snapshot.UnknownKind
	}
	return ""
}

// placeRejections turns a refusal of a controller's pod into that controller's event. The rest are objects that never came to be.
func (j *joining) placeRejections() {
	j.rejections = slices.DeleteFunc(j.rejections, func(e *event) bool {
		if e.Reason == "" {
			return true
		}
		about := &e.InvolvedObject
		e.Namespace = cmp.Or(e.Namespace, j.fallback)
		said := message.Subject(message.Rejected, e.Message)
		stem, last := parent(said.Name)
		if kindCalled(said.Kind) != "Pod" || (e.Reason == message.Rejected && last != "" && !generated().MatchString(said.Name)) {
			stem = ""
		}
		kind := j.knownController(e.Namespace, stem)
		if kind == "" && kube.TemplateHash(stem) != "" {
			kind = "ReplicaSet"
		}
		target := j.mention(kind, e.Namespace, stem, e.place)
		if target == nil && e.Reason == "FailedCreate" {
			target = j.soleShort()
		}
		if e.Reason = "FailedCreate"; target != nil {
			target.events = append(target.events, e)
			return true
		}
		if stem != "" {
			about.Kind, about.Name = snapshot.UnknownKind, stem
		}
		about.Kind, about.Name = cmp.Or(about.Kind, snapshot.UnknownKind), cmp.Or(about.Name, snapshot.Unnamed)
		// What is shown running after its refusal got through at a later try.
		later := j.find(about.Kind, e.Namespace, about.Name)
		return later != nil && about.Kind == "Pod" && later.unknown&snapshot.Status == 0 && later.order > e.order
	})
}

// soleShort returns the workload that lacks pods, if there is just one.
func (j *joining) soleShort() *record {
	for _, kind := range []string{"ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job"} {
		short := slices.DeleteFunc(slices.Clone(j.of(kind)[:min(len(j.of(kind)), 100)]), func(r *record) bool {
			w, _ := kube.WorkloadOf(r.object)
			return w.Existing >= w.Desired && (w.Desired > 0 || kind != "DaemonSet")
		})
		if len(short) == 1 {
			return short[0]
		}
	}
	return nil
}

// settleWorkloads completes the counts of workloads from their pods and events.
func (j *joining) settleWorkloads() {
	pods := map[identity][]*corev1.Pod{}
	for _, r := range j.of("Pod") {
		if owner := metav1.GetControllerOfNoCopy(r.object); owner != nil && r.unknown&snapshot.Status == 0 {
			id := identity{owner.Kind, r.object.GetNamespace(), owner.Name}
			pods[id] = append(pods[id], r.object.(*corev1.Pod))
		}
	}
	refused := map[[2]string]time.Time{}
	for _, r := range j.of("ReplicaSet") {
		if sortEvents(r.events); latest(r.events, "FailedCreate") != nil {
			refused[deploymentOf(r)] = kube.Newest(refused[deploymentOf(r)], latest(r.events, "FailedCreate").LastTimestamp.Time)
		}
	}
	for _, r := range j.records {
		w, ok := kube.WorkloadOf(r.object)
		if !ok {
			continue
		}
		sortEvents(r.events)
		own := pods[identity{w.Ref.Kind, w.Ref.Namespace, w.Ref.Name}]
		switch o := r.object.(type) {
		case *batchv1.Job:
			settleJob(r, o, own)
		case *appsv1.StatefulSet:
			if r.form == tableRow {
				o.Status.Replicas = max(o.Status.Replicas, int32(len(own)))
			}
		}
		// Of a Deployment's revisions only the last is still tried.
		failure := latest(r.events, "FailedCreate")
		replaced := failure != nil && w.Ref.Kind == "ReplicaSet" && !failure.LastTimestamp.IsZero() && failure.LastTimestamp.Time.Before(refused[deploymentOf(r)])
		if r.unknown&snapshot.Status != 0 && (replaced || j.refusalPassed(r, own)) {
			r.events = slices.DeleteFunc(r.events, func(e *event) bool { return e.Reason == "FailedCreate" })
		}
	}
}

func deploymentOf(replicaSet *record) [2]string {
	stem, _ := parent(replicaSet.object.GetName())
	return [2]string{replicaSet.object.GetNamespace(), stem}
}

func settleJob(r *record, job *batchv1.Job, pods []*corev1.Pod) {
	if r.stateForm == fullObject && r.unknown&snapshot.Status == 0 {
		return
	}
	for _, pod := range pods {
		if r.stateForm != describeOutput && !kube.PodFinished(pod) {
			job.Status.Active++
		} else if r.stateForm != describeOutput && pod.Status.Phase == corev1.PodFailed {
			job.Status.Failed++
		}
	}
	switch e := latest(r.events, "Completed", batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded); {
	case e == nil:
	case e.Reason == "Completed":
		endJob(job, batchv1.JobComplete, "", "", e.LastTimestamp)
	default:
		endJob(job, batchv1.JobFailed, e.Reason, e.Message, e.LastTimestamp)
	}
}

// longestBackOff is how long a controller that is being refused can go without saying so.
const longestBackOff = 25 * time.Minute

// refusalPassed is true if the rest of the text shows that a workload whose own counts it lacks has got its pods since it was refused.
func (j *joining) refusalPassed(r *record, pods []*corev1.Pod) bool {
	failure := latest(r.events, "FailedCreate")
	if failure == nil {
		return false
	}
	if owner := metav1.GetControllerOfNoCopy(r.object); owner != nil {
		if parent := j.find(owner.Kind, r.object.GetNamespace(), owner.Name); parent != nil && parent.unknown&snapshot.Status == 0 {
			if d, ok := parent.object.(*appsv1.Deployment); ok {
				w, _ := kube.WorkloadOf(d)
				return d.Status.UpdatedReplicas >= w.Desired
			}
		}
	}
	var made time.Time
	for _, pod := range pods {
		made = kube.Newest(made, pod.CreationTimestamp.Time)
	}
	if success := latest(r.events, "SuccessfulCreate"); success != nil && kindOf(r.object) != "StatefulSet" {
		made = kube.Newest(made, success.LastTimestamp.Time)
	}
	failed := failure.LastTimestamp.Time
	// Ages are rounded. A quota lets some pods through and then stops the rest; any other refusal stops all.
	if message.Admission(failure.Message).Cause != cause.QuotaExceeded {
		return !made.IsZero() && !made.Before(failed.Add(-2*time.Second))
	}
	return !made.IsZero() && !failed.IsZero() && (made.After(failed.Add(2*time.Second)) || present.Sub(failed) > longestBackOff)
}
