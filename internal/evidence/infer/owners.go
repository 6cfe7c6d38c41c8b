package infer

import (
	"cmp"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/addon"
)

// ownersFromNames: a controller names what it makes after itself.
func (in *inference) ownersFromNames() {
	families := in.podFamilies()
	for e, pod := range in.pods() {
		if !e.Shows(snapshot.Owners) {
			family := families[familyOf(pod)]
			e.setOwnerByName(cmp.Or(family.controllerKind, in.controllerKind(pod, family.size)))
		}
		in.completeFromController(e, pod)
	}
	for e, set := range partials[*appsv1.ReplicaSet](in) {
		if !e.Shows(snapshot.Owners) && kube.TemplateHash(set.Name) != "" {
			e.setOwnerByName("Deployment")
		}
	}
	for e, job := range partials[*batchv1.Job](in) {
		if !e.Shows(snapshot.Owners) && kube.ScheduledJob(job.Name) {
			e.setOwnerByName("CronJob")
		}
	}
	for _, e := range in.byKind["Workload"] {
		if _, isKueue := e.object.(*addon.Workload); isKueue && !e.Shows(snapshot.Owners) {
			e.setOwnerOfKueueWorkload()
		}
	}
}

// family is the pods of a namespace whose names differ only in their last part.
type family struct {
	size int
	// controllerKind is set if any of them shows its controller.
	controllerKind string
}

func familyOf(object kube.Object) types.NamespacedName {
	stem, _ := kube.SplitSuffix(object.GetName())
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: stem}
}

func (in *inference) podFamilies() map[types.NamespacedName]family {
	families := map[types.NamespacedName]family{}
	for _, pod := range in.podsAndNeighbours() {
		f := families[familyOf(pod)]
		f.size++
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			f.controllerKind = owner.Kind
		}
		families[familyOf(pod)] = f
	}
	return families
}

// PodControllers are the kinds that make pods, from the likeliest.
var PodControllers = []string{"ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController"}

// controllerKind returns the kind of the controller that a pod is named after, or nothing.
func (in *inference) controllerKind(pod *corev1.Pod, familySize int) string {
	stem, last := kube.SplitSuffix(pod.Name)
	exists := func(kind, name string) bool { return in.find(kind, pod.Namespace, name) != nil }
	for _, kind := range PodControllers {
		if exists(kind, stem) {
			return kind
		}
	}
	if kube.HasOrdinal(pod.Name) && exists("Pod", stem+"-0") {
		return "StatefulSet"
	}
	if !kube.HasGeneratedSuffix(pod.Name) {
		return ""
	}
	deployment, _ := kube.SplitSuffix(stem)
	switch {
	case kube.ScheduledJob(stem):
		return "Job"
	case kube.TemplateHash(stem) != "", exists("Deployment", deployment):
		return "ReplicaSet"
	case familySize > 1 && !strings.ContainsAny(last, "aeiouy"):
		// Generated suffixes have no vowels.
		return snapshot.UnknownKind
	}
	return ""
}

// setOwnerByName makes the object's name, less its last part, that of its controller. A node does not name its static pods so.
func (e *entry) setOwnerByName(kind string) {
	stem, _ := kube.SplitSuffix(e.object.GetName())
	if kind != "" && kind != "Node" && stem != "" {
		snapshot.SetController(e.object, kind, stem)
		e.markInferred(snapshot.Owners)
	}
}

var kueueWorkloadName = regexp.MustCompile(`^(job|pod)-(.+)-[0-9a-f]{5}$`)

func (e *entry) setOwnerOfKueueWorkload() {
	if m := kueueWorkloadName.FindStringSubmatch(e.object.GetName()); m != nil {
		snapshot.SetController(e.object, snapshot.ResourceCalled(m[1]).Name, m[2])
		e.markInferred(snapshot.Owners)
	}
}

// completeFromController gives a pod what every pod of such a controller has.
func (in *inference) completeFromController(e *entry, pod *corev1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return
	}
	if hash := kube.TemplateHash(owner.Name); owner.Kind == "ReplicaSet" && hash != "" {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	}
	if owner.Kind != "Job" {
		return
	}
	pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyOnFailure)
	// The Job links the pod to its CronJob.
	if kube.ScheduledJob(owner.Name) && in.find("Job", pod.Namespace, owner.Name) == nil {
		in.addNamed(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: owner.Name}}, e.Origin)
	}
}
