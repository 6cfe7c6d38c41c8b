package infer

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
)

const specFields = snapshot.Spec | snapshot.ContainerSpecs | snapshot.Tolerations | snapshot.PodVolumes

// podSpecsFromTemplates: a pod has what its workload's template has.
func (in *inference) podSpecsFromTemplates() {
	for e, pod := range in.pods() {
		if e.Shows(snapshot.Spec) {
			continue
		}
		workload := in.bestTemplate(pod)
		if workload == nil {
			continue
		}
		// A ready pod may be of an older revision, and then what it shows would be mixed with another's.
		_, isDeployment := workload.object.(*appsv1.Deployment)
		if isDeployment && kube.PodReady(pod) && e.Observed(snapshot.StatusDetails) {
			continue
		}
		copyTemplate(e, pod, workload)
	}
}

// bestTemplate returns the one of a pod's owners that shows most of its template, or nil.
func (in *inference) bestTemplate(pod *corev1.Pod) (best *entry) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return nil
	}
	above, _ := kube.SplitSuffix(owner.Name)
	owners := []*entry{
		in.find(owner.Kind, pod.Namespace, owner.Name),
		in.find("Deployment", pod.Namespace, above),
		in.find("CronJob", pod.Namespace, above),
	}
	for _, e := range owners {
		if e == nil || !hasTemplate(e.object) {
			continue
		}
		if best == nil || (e.Shows(snapshot.Spec) && !best.Shows(snapshot.Spec)) {
			best = e
		}
	}
	return best
}

func hasTemplate(object kube.Object) bool {
	w, isWorkload := kube.WorkloadOf(object)
	return isWorkload && (len(w.Template.Spec.Containers) > 0 || w.Template.Spec.PriorityClassName != "")
}

func copyTemplate(e *entry, pod *corev1.Pod, workload *entry) {
	w, _ := kube.WorkloadOf(workload.object)
	template := w.Template.DeepCopy()
	namesContainer := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name != "" })
	if !e.Shows(snapshot.ContainerSpecs) && !namesContainer {
		pod.Spec.Containers = nil
	}
	if e.Shows(snapshot.Tolerations) {
		template.Spec.NodeSelector, template.Spec.Tolerations = nil, nil
	}
	kube.FillGaps(&pod.Spec, &template.Spec)
	kube.FillGaps(&pod.Labels, &template.Labels)
	podstate.MatchContainers(pod)

	copied := specFields
	if w.Ref.Kind == "StatefulSet" || w.Ref.Kind == "DaemonSet" {
		// Their controllers add PVCs, or a node and tolerations.
		copied = snapshot.ContainerSpecs
	}
	copied &^= workload.Unknown
	if len(template.Labels) > 0 {
		copied |= snapshot.Labels
	}
	e.markInferred(copied & e.Unknown)
}
